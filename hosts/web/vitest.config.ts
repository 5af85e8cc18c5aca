import { defineConfig } from "vitest/config";

export default defineConfig({
  test: { testTimeout: 90_000, hookTimeout: 60_000, expect: { poll: { timeout: 20_000 } }, fileParallelism: false },
});
