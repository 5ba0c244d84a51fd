import { useEffect, useState } from "preact/hooks";
import { client } from "../state/client";
import type { Receipt } from "steerway";
import type { Picture } from "../state/desk";

export const imageTypes = ["image/png", "image/jpeg", "image/gif", "image/webp"];

export function base64Of(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).replace(/^[^,]*,/, ""));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

export function DraftImage({ picture }: { picture: Picture }) {
  const load = async () => new Blob([Uint8Array.from(atob(picture.data), (c) => c.charCodeAt(0))], { type: picture.media_type });
  return <BlobImage load={load} />;
}

export function StoredImages({ session, content }: { session: string; content: Receipt }) {
  const digests = [...new Set(content.parts?.flatMap((part) => part.digest ?? []))];
  if (digests.length === 0) return null;
  return (
    <div class="images">
      {digests.map((digest) => (
        <BlobImage key={digest} load={() => client.peek().session(session).image(digest)} />
      ))}
    </div>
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
