import type { Part } from "./types.js";

/**
 * Makes a part of a message from an image, a PDF or a file of UTF-8 text, such as one that a person
 * has picked. The server refuses any other file when the message is sent.
 */
export async function filePart(file: Blob & { name?: string }, name = file.name): Promise<Part> {
  const bytes = new Uint8Array(await file.arrayBuffer());
  const binary = binaryString(bytes);
  const data = btoa(binary);
  const [type] = file.type.split(";");
  if (/^image\/(png|jpeg|gif|webp)$/.test(type ?? "")) return { type: "image", media_type: type, data };
  if (type === "application/pdf" || binary.startsWith("%PDF-")) return { type: "file", name, media_type: "application/pdf", data };
  // Browsers give source files no type, or a wrong one: ".ts" is a video to them.
  return { type: "file", name, media_type: type?.startsWith("text/") ? type : "text/plain", data };
}

function binaryString(bytes: Uint8Array): string {
  const piece = 8192; // a function takes only so many arguments
  let text = "";
  for (let i = 0; i < bytes.length; i += piece) text += String.fromCharCode(...bytes.subarray(i, i + piece));
  return text;
}
