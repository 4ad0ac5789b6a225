import { createRequire, SourceMap, type SourceMapping } from 'node:module';
import { createJiti } from 'jiti';
import type TypeScript from 'typescript';
import { type BabelNode, type Position, type Visit, visiting } from './babel.js';
import { assignFields } from './class-fields.js';
import { classOptionsFor } from './tsconfig.js';

/** A false match, in a string say, only costs time. */
const MAY_DECORATE = /(^\s*|\bexport\s+|[(,]\s*|[{};]\s+)@[\w$(]/m;
const babel = createJiti(__filename, { fsCache: false }).options.transform!;

/**
 * jiti's compiler reads no tsconfig.json. It defines every field, calls every decorator in the experimental style, and
 * cannot decorate fields. So a file with decorators goes through the project's own TypeScript first.
 */
export const transform: typeof babel = (options) => {
  const { filename: fileName, source } = options;
  if (!options.ts || !fileName) return babel(options);
  const project = classOptionsFor(fileName);
  const ts = MAY_DECORATE.test(source) && projectTypeScript(fileName);
  if (!ts) {
    const plugins = [];
    if (!project.experimentalDecorators) plugins.push(visiting(refuseDecorator));
    if (!project.useDefineForClassFields) plugins.push(visiting(assignFields));
    return babel({ ...options, babel: { plugins } });
  }
  const { outputText, sourceMapText, diagnostics } = ts.transpileModule(source, {
    fileName,
    reportDiagnostics: true,
    compilerOptions: {
      ...project,
      target: ts.ScriptTarget.ES2022,
      module: ts.ModuleKind.Preserve ?? ts.ModuleKind.ESNext,
      sourceMap: true,
      removeComments: true,
    },
  });
  // TypeScript emits its best guess for a file with a syntax error. Babel reports the error, with its line.
  if (diagnostics?.some(({ file }) => file)) return babel(options);
  const plugins = [visiting(restoreLine(new SourceMap(JSON.parse(sourceMapText!))))];
  return babel({ ...options, ts: false, source: outputText, babel: { plugins } });
};

function projectTypeScript(file: string): typeof TypeScript | undefined {
  try {
    const ts = createRequire(file)('typescript') as typeof TypeScript;
    // From version 7 the package has no such API.
    return typeof ts.transpileModule === 'function' ? ts : undefined;
  } catch {
    return undefined;
  }
}

function refuseDecorator({ type, loc }: BabelNode): void {
  if (type !== 'Decorator') return;
  const message = 'Standard decorators need the typescript package, version 5 or 6. Install it in this project.';
  throw Object.assign(new Error(message), { code: 'RPC_MODULE', loc: loc?.start });
}

/** Babel prints each node on the line that it claims to be from, which keeps stacks right with no source map. */
function restoreLine(map: SourceMap): Visit {
  const origin = ({ loc }: BabelNode): Position | undefined => {
    const entry = loc && (map.findEntry(loc.start.line - 1, loc.start.column) as SourceMapping);
    if (!entry || entry.generatedLine !== loc.start.line - 1) return undefined;
    return { line: entry.originalLine + 1, column: entry.originalColumn };
  };
  return (node, { types }) => {
    if (node.type === 'ClassBody') {
      // Babel cannot go back to an earlier line, so what TypeScript hoisted above a method must claim none.
      let nextMethod = Infinity;
      for (const member of node.body!.toReversed()) {
        const line = origin(member)?.line ?? nextMethod;
        if (member.type === 'StaticBlock' || line > nextMethod) types.traverseFast(member, (part) => (part.loc = null));
        else if (member.type === 'ClassMethod') nextMethod = line;
      }
    }
    const start = origin(node);
    node.loc = start ? { start, end: start } : null;
  };
}
