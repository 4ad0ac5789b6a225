import { existsSync, readFileSync } from 'node:fs';
import { createRequire, SourceMap, type SourceMapping } from 'node:module';
import { dirname, join } from 'node:path';
import { createJiti } from 'jiti';
import type TypeScript from 'typescript';

interface Position {
  line: number;
  column: number;
}
interface BabelNode {
  type: string;
  body?: BabelNode[];
  loc?: { start: Position; end: Position } | null;
}
interface Babel {
  types: { traverseFast(node: BabelNode, visit: (node: BabelNode) => void): void };
}

/** A false match, in a string say, only costs time. */
const MAY_DECORATE = /(^\s*|\bexport\s+|[(,]\s*|[{};]\s+)@[\w$(]/m;
const babel = createJiti(__filename, { fsCache: false }).options.transform!;

/** The tsconfig.json that governs a file, or empty strings. */
export function nearestTsconfig(file: string): { path: string; text: string } {
  const path = join(dirname(file), 'tsconfig.json');
  if (existsSync(path)) return { path, text: readFileSync(path, 'utf8') };
  return dirname(file) === file ? { path: '', text: '' } : nearestTsconfig(dirname(file));
}

/**
 * jiti's compiler calls every decorator in the experimental style, whatever the project chose, and cannot decorate
 * fields. So a file with decorators goes through the project's own TypeScript first.
 */
export const transform: typeof babel = (options) => {
  const { filename: fileName, source } = options;
  if (!options.ts || !fileName || !MAY_DECORATE.test(source)) return babel(options);
  const tsconfig = nearestTsconfig(fileName);
  const ts = projectTypeScript(fileName);
  if (!ts) {
    const experimental = /^[^/\n]*"experimentalDecorators"\s*:\s*true/m.test(tsconfig.text);
    return babel({ ...options, babel: { plugins: experimental ? [] : [visiting(refuseDecorator)] } });
  }
  const host = { ...ts.sys, readDirectory: () => [], onUnRecoverableConfigFileDiagnostic: () => {} };
  const project = tsconfig.path ? ts.getParsedCommandLineOfConfigFile(tsconfig.path, {}, host)?.options : undefined;
  const target = ts.ScriptTarget.ES2022;
  const { outputText, sourceMapText, diagnostics } = ts.transpileModule(source, {
    fileName,
    reportDiagnostics: true,
    compilerOptions: {
      target,
      module: ts.ModuleKind.Preserve ?? ts.ModuleKind.ESNext,
      sourceMap: true,
      removeComments: true,
      experimentalDecorators: project?.experimentalDecorators,
      emitDecoratorMetadata: project?.emitDecoratorMetadata,
      useDefineForClassFields: project?.useDefineForClassFields ?? (project?.target ?? target) >= target,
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

/** A Babel plugin that sees each node before any is transformed. */
function visiting(visit: (node: BabelNode, babel: Babel) => void): (babel: Babel) => object {
  return (api) => ({ pre: ({ ast }: { ast: BabelNode }) => api.types.traverseFast(ast, (node) => visit(node, api)) });
}

function refuseDecorator({ type, loc }: BabelNode): void {
  if (type !== 'Decorator') return;
  const message = 'Standard decorators need the typescript package, version 5 or 6. Install it in this project.';
  throw Object.assign(new Error(message), { code: 'RPC_MODULE', loc: loc?.start });
}

/** Babel prints each node on the line that it claims to be from, which keeps stacks right with no source map. */
function restoreLine(map: SourceMap): (node: BabelNode, babel: Babel) => void {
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
