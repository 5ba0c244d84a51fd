import { useEffect, useState } from "preact/hooks";
import { newID } from "../state/client";
import type { Desk } from "../state/desk";
import { type Attachment, isImage } from "../state/outbox";
import { Icon } from "./Icon";
import { base64Of, DraftImage, imageTypes } from "./Images";

const mostMiB = 20;
const mostFiles = 99;

/** Adds files to the draft, and says which it could not add and why. */
export async function attach(desk: Desk, files: File[]) {
  const problems: string[] = [];
  for (const file of files) {
    try {
      checkRoom(desk.attachments.value, file);
      const attachment = { id: newID(), name: file.name, media_type: await mediaTypeOf(file), data: await base64Of(file) };
      desk.attachments.value = [...desk.attachments.value, attachment];
    } catch (error) {
      problems.push(`${file.name} was not attached: ${error instanceof DOMException ? "it could not be read, or is a folder" : (error as Error).message}.`);
    }
  }
  desk.problem.value = problems.join(" ");
}

function checkRoom(attached: Attachment[], file: File) {
  if (attached.length >= mostFiles) throw new Error(`a message takes at most ${mostFiles} files`);
  const bytes = attached.reduce((sum, { data }) => sum + data.length * 0.75, file.size);
  if (bytes > mostMiB * 2 ** 20) throw new Error(`the files of a message may have ${mostMiB} MiB in all`);
}

/** A browser guesses the type from the name, and takes a TypeScript file for a video. So the content decides, unless it is an image. */
async function mediaTypeOf(file: File): Promise<string> {
  const bytes = new Uint8Array(await file.arrayBuffer());
  if (bytes.length === 0) throw new Error("it is empty");
  if (imageTypes.includes(file.type)) return file.type;
  const header = String.fromCharCode(...bytes.subarray(0, 1024)).indexOf("%PDF-");
  if (header === 0 || (header > 0 && file.type === "application/pdf")) return "application/pdf";
  if (bytes.includes(0) || !isUTF8(bytes)) throw new Error("it is not UTF-8 text, a PDF, or a PNG, JPEG, GIF or WebP image");
  return file.type.startsWith("text/") ? file.type : "text/plain";
}

function isUTF8(bytes: Uint8Array): boolean {
  try {
    new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    return true;
  } catch {
    return false;
  }
}

/** Attaches the files that are dropped anywhere on the page, and reports whether some are being dragged over it. */
export function useDrop(desk: Desk): boolean {
  const [isOver, setOver] = useState(false);
  useEffect(() => {
    const listening = new AbortController();
    const drag = (event: DragEvent) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      // The browser would leave the page to show the file.
      event.preventDefault();
      setOver(event.type === "dragover");
      if (event.type === "drop") void attach(desk, [...event.dataTransfer.files]);
    };
    for (const type of ["dragover", "dragleave", "drop"] as const) addEventListener(type, drag, { signal: listening.signal });
    return () => listening.abort();
  }, [desk]);
  return isOver;
}

export function Attachments({ attachments = [], remove }: { attachments?: Attachment[]; remove?: (attachment: Attachment) => void }) {
  if (attachments.length === 0) return null;
  return (
    <div class="images">
      {attachments.map((one) => (
        <span key={one.id}>
          {isImage(one) ? (
            <DraftImage picture={one} />
          ) : (
            <span class="attached">
              <Icon name="file" /> <bdi class="clip">{one.name}</bdi>
            </span>
          )}
          {remove && (
            <button type="button" aria-label={isImage(one) ? "Remove image" : `Remove ${one.name}`} onClick={() => remove(one)}>
              <Icon name="close" />
            </button>
          )}
        </span>
      ))}
    </div>
  );
}
