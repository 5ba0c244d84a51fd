import { useEffect, useState } from "preact/hooks";
import { client, explain } from "../state/client";
import type { Receipt } from "steerway";
import type { Attachment } from "../state/outbox";
import { Dialog, openDialog, Problem } from "./Dialog";
import { Icon } from "./Icon";

export const imageTypes = ["image/png", "image/jpeg", "image/gif", "image/webp"];

export function base64Of(file: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).replace(/^[^,]*,/, ""));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

export function DraftImage({ picture }: { picture: Attachment }) {
  const load = async () => new Blob([Uint8Array.from(atob(picture.data), (c) => c.charCodeAt(0))], { type: picture.media_type });
  return <BlobImage load={load} />;
}

/** A message's images and files. */
export function StoredImages({ session, content }: { session: string; content: Receipt }) {
  const parts = content.parts?.filter((part) => part.digest) ?? [];
  if (parts.length === 0) return null;
  return (
    <div class="images">
      {parts.map(({ type, digest = "", name = "file", size }, i) => {
        const load = () => client.peek().session(session).image(digest);
        return type === "file" ? <Download key={`${i} ${digest}`} name={name} size={size} load={load} /> : <Thumbnail key={`${i} ${digest}`} load={load} />;
      })}
    </div>
  );
}

function Thumbnail({ load }: { load: () => Promise<Blob> }) {
  const enlarge = () =>
    openDialog(
      <Dialog title="Image">
        {/* biome-ignore lint/a11y/noNoninteractiveTabindex: A keyboard needs the focus here to scroll. */}
        <div class="full-size" tabIndex={0}>
          <BlobImage load={load} />
        </div>
      </Dialog>,
    );
  return (
    <button type="button" class="thumbnail" title="Show at full size" onClick={enlarge}>
      <BlobImage load={load} />
    </button>
  );
}

function Download({ name, size = 0, load }: { name: string; size?: number; load: () => Promise<Blob> }) {
  const [problem, setProblem] = useState("");
  const save = async () => {
    try {
      // Under its own type, a file could be opened as a page of this origin.
      const href = URL.createObjectURL(new Blob([await load()], { type: "application/octet-stream" }));
      Object.assign(document.createElement("a"), { href, download: name }).click();
      URL.revokeObjectURL(href);
      setProblem("");
    } catch (error) {
      setProblem(`Not downloaded: ${explain(error)}`);
    }
  };
  return (
    <>
      <button type="button" class="file" title="Download" onClick={save}>
        <Icon name="file" /> <bdi class="clip">{name}</bdi> <span class="meta">{Math.ceil(size / 1024).toLocaleString("en")} KiB</span>
      </button>
      <Problem text={problem} />
    </>
  );
}

// An img element cannot send the token, so it is given the bytes instead.
function BlobImage({ load }: { load: () => Promise<Blob> }) {
  const [loading] = useState(load);
  const [url, setURL] = useState<string | null>();
  useEffect(() => {
    const made = loading.then(URL.createObjectURL, () => null);
    void made.then(setURL);
    return () => void made.then((old) => old && URL.revokeObjectURL(old));
  }, [loading]);
  return url ? <img src={url} alt="Attachment" /> : <span class="meta">{url === null ? "Image unavailable" : "Loading image…"}</span>;
}
