/** Builds the committed bundle. `--check` only compares it with the source, and `--watch` keeps building. */
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { type BuildResult, context, type Metafile } from "esbuild";

const here = import.meta.dirname;
const target = join(here, "../../yuuki_runtime/web");
type Files = Map<string, Buffer>;

function read(folder: string): Files {
  return new Map(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name))]));
}

function licences(metafile: Metafile): string {
  // npm may put a package in the workspace's node_modules, in this host's, or in another package's.
  const folders = new Map<string, string>();
  for (const path of Object.values(metafile.outputs).flatMap(({ inputs }) => Object.keys(inputs))) {
    const [folder, name] = /^.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path) ?? [];
    if (folder && name) folders.set(join(here, folder), name);
  }
  const notices = [...folders].map(([folder, name]) => {
    const file = readdirSync(folder).find((each) => /^licen[cs]e/i.test(each));
    // For a package that is published without its licence, this folder has the one from its repository.
    const path = file ? join(folder, file) : join(here, "licenses", name);
    if (!existsSync(path)) throw new Error(`${name} has no licence file to include.`);
    return `== ${name} ==\n\n${readFileSync(path, "utf8").trim()}\n`;
  });
  return [...new Set(notices)].sort().join("\n");
}

function bundle({ outputFiles = [], metafile }: BuildResult): Files {
  const files = read(join(here, "public"));
  for (const file of outputFiles) files.set(basename(file.path), Buffer.from(file.contents));
  if (metafile) files.set("licenses.txt", Buffer.from(licences(metafile)));
  return files;
}

function write(files: Files): void {
  for (const name of read(target).keys()) if (!files.has(name)) rmSync(join(target, name));
  for (const [name, bytes] of files) writeFileSync(join(target, name), bytes);
}

function compare(files: Files): void {
  const committed = read(target);
  const stale = [...files].filter(([name, bytes]) => !committed.get(name)?.equals(bytes)).map(([name]) => name);
  stale.push(...[...committed.keys()].filter((name) => !files.has(name)));
  if (stale.length === 0) return;
  console.error(`yuuki_runtime/web is stale (${stale.join(", ")}). Run \`npm run build\` in hosts/web.`);
  process.exitCode = 1;
}

mkdirSync(target, { recursive: true });
const finish = process.argv.includes("--check") ? compare : write;
const builder = await context({
  absWorkingDir: here,
  entryPoints: { app: "src/main.tsx", highlighter: "src/highlighter.ts", formulas: "src/formulas.ts" },
  loader: { ".woff2": "file", ".svg": "dataurl" },
  assetNames: "[name]",
  // KaTeX names these after its WOFF2 fonts, which every browser below takes.
  external: ["*.woff", "*.ttf"],
  outdir: target,
  bundle: true,
  minify: true,
  // A page that is loaded from a file may not run modules.
  format: "iife",
  target: ["chrome111", "firefox115", "safari16.4"],
  charset: "utf8",
  legalComments: "none",
  banner: { js: "/*! Third-party notices: licenses.txt */" },
  metafile: true,
  write: false,
  plugins: [{ name: "finish", setup: (build) => build.onEnd((x) => void (x.errors.length || finish(bundle(x)))) }],
});
if (process.argv.includes("--watch")) await builder.watch();
else await builder.rebuild().finally(() => builder.dispose());
