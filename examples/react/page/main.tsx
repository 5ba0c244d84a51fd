import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { Client } from "steerway";
import { Chat } from "./Chat";
import { PlainChat } from "./PlainChat";

// The token reaches only this customer's sessions. The server's own token never leaves the backend.
const { url, token, prefix } = await (await fetch("/access")).json();
const client = new Client({ url, token });

// The address names the conversation, so a reload or a second tab shows the same one.
if (!location.hash) history.replaceState(null, "", `#${crypto.randomUUID()}`);
const id = prefix + location.hash.slice(1);

createRoot(document.querySelector("main") as HTMLElement).render(
  <StrictMode>
    <h1>Kettle &amp; Co. support</h1>
    {location.pathname === "/plain" ? <PlainChat client={client} id={id} /> : <Chat client={client} id={id} url={url} token={token} />}
  </StrictMode>,
);
