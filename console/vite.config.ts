import { gzipSync } from "node:zlib";
import { defineConfig, type Plugin } from "vite";

/** The API shares its event loop with the gateway, so it should not spend it on compressing. */
const precompress: Plugin = {
  name: "precompress",
  generateBundle: {
    order: "post",
    handler(_, bundle) {
      for (const file of Object.values(bundle).filter((each) => each.fileName.startsWith("assets/"))) {
        const source = gzipSync(file.type === "chunk" ? file.code : file.source, { level: 9 });
        this.emitFile({ type: "asset", fileName: `${file.fileName}.gz`, source });
      }
    },
  },
};

export default defineConfig({
  plugins: [precompress],
  build: {
    outDir: "../api/built_console",
    emptyOutDir: true,
    // The content security policy allows no `data:` URL.
    assetsInlineLimit: 0,
    // One bundle, so that a tab left open over an upgrade never asks for a file that is gone.
    chunkSizeWarningLimit: 1000,
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
});
