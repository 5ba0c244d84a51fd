"""Files as parts of a message."""

import base64
import json
import mimetypes
import os
from pathlib import Path

from .types import Entry, Part

PDF = "application/pdf"
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def file_part(path: str | os.PathLike[str], content: bytes | None = None) -> Part:
    """Makes a part of a message from an image, a PDF or a file of UTF-8 text. The server refuses any other file.

    With `content` nothing is read, and `path` only gives the name.
    """
    file = Path(path)
    content = file.read_bytes() if content is None else content
    data = base64.b64encode(content).decode()
    # Python knows the suffix of WebP only from 3.13.
    media_type = "image/webp" if file.suffix.lower() == ".webp" else mimetypes.guess_type(file)[0] or ""
    if media_type in _IMAGES:
        return {"type": "image", "media_type": media_type, "data": data}
    if media_type == PDF or content.startswith(b"%PDF-"):
        media_type = PDF
    elif not media_type.startswith("text/"):  # source files have no type, or a wrong one
        media_type = "text/plain"
    return {"type": "file", "name": file.name, "media_type": media_type, "data": data}


def readable_parts(entry: Entry) -> list[Part]:
    """Returns an entry's parts as a model takes them: text, images and PDFs. Many hosts refuse a file of text."""
    parts: list[Part] = []
    for part in entry.get("parts") or []:
        if part["type"] == "file" and "data" in part and part["media_type"] != PDF:
            name, content = json.dumps(part["name"], ensure_ascii=False), base64.b64decode(part["data"]).decode()
            parts.append({"type": "text", "text": f"[The attached file {name}:]\n{content}\n[End of the file.]"})
        elif part["type"] == "text" or "data" in part:  # a transcript has only the digest of an image or a file
            parts.append(part)
    return parts
