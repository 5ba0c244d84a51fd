// What a release exports works in all later ones, so api.txt may gain names, and lose none.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import ts from "typescript";
import manifest from "../package.json" with { type: "json" };

/** One line for each export, with the members of a class or an interface. The OpenAPI document has its own baseline. */
function listing(entry, script) {
  const file = fileURLToPath(new URL(`../${script.replace(/\.js$/, ".d.ts")}`, import.meta.url));
  const program = ts.createProgram([file], { module: ts.ModuleKind.NodeNext, noLib: true, types: [] });
  const checker = program.getTypeChecker();
  return checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file))).map((exported) => {
    const symbol = exported.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
    const isValue = symbol.flags & ts.SymbolFlags.Value && !exported.declarations.some(ts.isTypeOnlyExportDeclaration);
    const members = (symbol.declarations[0].members ?? []).map((member) => member.name?.getText()).filter((name) => name && name !== "#private");
    return [`${entry.replace(".", "steerway")} ${isValue ? "value" : "type"} ${exported.name}`, members.sort().join(" ")].filter(Boolean).join(": ");
  });
}

test("the public names are those listed", () => {
  const listed = readFileSync(new URL("api.txt", import.meta.url), "utf8").trim().split("\n");
  const found = Object.entries(manifest.exports).flatMap(([entry, script]) => listing(entry, script));
  const without = (lines, others) => lines.filter((line) => !others.includes(line));
  const changes = [...without(listed, found).map((line) => `- ${line}`), ...without(found, listed).map((line) => `+ ${line}`)];
  assert.ok(changes.length === 0, ["Restore what is gone, and add what is new to test/api.txt:", ...changes].join("\n"));
});
