import { start } from "./backend.js";

const { url, close } = await start({ port: Number(process.env.PORT ?? 3000) });
console.log(`The support chat is at ${url}`);
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, close);
