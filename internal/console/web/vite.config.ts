import { resolve } from "node:path";
import { defineConfig } from "vite";

// The bundle is committed, so its names are stable; the server's ETags do the
// work of hashed names. Nothing is inlined, as the content security policy
// would block it.
export default defineConfig({
  base: "./",
  // The client comes from its source, and its dependency from here, so nothing need be installed in its folder.
  resolve: {
    alias: { steerway: resolve(import.meta.dirname, "../../../clients/typescript/src/index.ts") },
    dedupe: ["eventsource-parser"],
  },
  build: {
    outDir: "../dist",
    emptyOutDir: true,
    assetsInlineLimit: 0,
    modulePreload: false,
    license: { fileName: "licenses.txt" },
    rolldownOptions: {
      output: {
        entryFileNames: "console.js",
        chunkFileNames: "[name].js",
        assetFileNames: (asset) => (asset.names[0]?.endsWith(".css") ? "console.css" : "[name][extname]"),
      },
    },
  },
});
