// Writes src/protocol.ts. With --check, it fails if that file is stale.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { compile } from "json-schema-to-typescript";

const at = (path) => new URL(path, import.meta.url);
const TARGET = at("src/protocol.ts");
const HANDLERS = at("../../yuuki_runtime/engine/handlers/");
const { $defs } = JSON.parse(readFileSync(at("../../protocol/schema.json"), "utf8"));

const members = (union) => union.anyOf.map(({ $ref }) => $ref.split("/").pop());

function adapt(node) {
  if (typeof node !== "object" || node === null) return;
  // Known values are suggested and any other is allowed, since the protocol grows.
  if (node.type === "string" && node.examples) {
    node.tsType = `${node.examples.map((value) => JSON.stringify(value)).join(" | ")} | (string & {})`;
  }
  // Beside a `$ref` it would make a numbered copy of the type.
  if (node.$ref) delete node.default;
  if (node.type === "object" && !node.properties) node.additionalProperties ??= true;
  Object.values(node).forEach(adapt);
}

/** The schema has the results, but only the handlers' signatures say which command gets which. */
function resultsByCommand() {
  const sources = readdirSync(HANDLERS, { recursive: true })
    .filter((name) => name.endsWith(".py"))
    .map((name) => readFileSync(new URL(name, HANDLERS), "utf8"));
  const signatures = sources.join("").matchAll(/^async def [a-z]\w*\([^)]*command: (\w+),?\s*\) -> (\w+):/gm);
  return new Map([...signatures].filter((match) => match[2] in $defs).map((match) => [match[1], match[2]]));
}

function operations() {
  const results = resultsByCommand();
  const rows = members($defs.Command).map((name) => {
    const result = results.get(name);
    if (!result) throw new Error(`No handler's signature gives the result of ${name}.`);
    return `  "${$defs[name].properties.op.enum[0]}": { command: ${name}; result: ${result} };\n`;
  });
  return `export interface Operations {\n${rows.join("")}}\n`;
}

adapt($defs);
// These are passed through as stored, so the schema leaves them open.
$defs.Sessions.properties.sessions.items ??= { $ref: "#/$defs/Session" };
$defs.Reply.properties.result = { tsType: "unknown" };
// The name would shadow the global.
$defs.Error.title = "ErrorLine";

const records = members($defs.Output).filter((name) => $defs[name].properties.seq);
const types = await compile({ anyOf: Object.keys($defs).map((name) => ({ $ref: `#/$defs/${name}` })), $defs }, "Any", {
  bannerComment: "// Generated from protocol/schema.json by `npm run generate`.",
  additionalProperties: false,
  ignoreMinAndMaxItems: true,
  style: { printWidth: 120 },
});
const text = [
  types.replace(/^export type Any =[^;]*;\n/m, ""),
  `export type AnyRecord = ${records.join(" | ")};\n`,
  operations(),
].join("\n");

if (!process.argv.includes("--check")) {
  writeFileSync(TARGET, text);
} else if (readFileSync(TARGET, "utf8") !== text) {
  console.error("src/protocol.ts is stale. Run `npm run generate`.");
  process.exitCode = 1;
}
