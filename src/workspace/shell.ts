import { type Command, type PipelineNode, parse, type Redirection, type Word, type WordPart } from 'unbash';

export interface Argument {
  /** Without its quotes. */
  value: string;
  /** The shell will replace it with the files that match. */
  isGlob: boolean;
}

/** One program of a command line, with its arguments. */
export interface SimpleCommand {
  /** As written. */
  text: string;
  words: Argument[];
  /** Its input is another command's output. */
  piped: boolean;
  /** It runs whatever came before, and in the shell itself: not after `&&` or `||`, and not in a pipeline. */
  leads: boolean;
}

/** Control characters, which a terminal acts on, and blanks that only some shells split at. */
const UNPRINTABLE = /[^\P{C}\n]|[^\P{Z} ]/u;
/** Unquoted text that bash and zsh both leave alone. `@{…}` is git's. */
const PLAIN = /^(?:[\p{L}\p{M}\p{N}_@%+=:,./^~!-]|(?<=@)\{\w+\}|\\[^\n])+$/u;
const HOME_OR_PROGRAM = /^[~=]|[=:]~/;
/** PowerShell splits `-a.b` in two, and reads `,`, `@`, `%`, `$` and brackets as syntax. */
const PLAIN_ON_WINDOWS = /^(?:-\w+|--|--\w[\w./=:-]*|[\w.][\w./=:~-]*|\/[\w./-]*)$/;

/** The commands of a line that is only literal words, joined by `|`, `&&`, `||` and `;`. Null for any other line. */
export function commandsOf(line: string, windows: boolean): SimpleCommand[] | null {
  if (UNPRINTABLE.test(line) || line.includes('\\\n') || (windows && line.includes('#'))) return null;
  const script = parse(line);
  if (script.errors?.length || script.commands.some(({ background }) => background)) return null;
  const commands = script.commands.flatMap(({ command }) =>
    (command.type === 'AndOr' ? command.commands : [command]).flatMap((node, index) =>
      stagesOf(node).map((stage, position) => {
        const words = stage?.type === 'Command' && wordsOf(stage, windows);
        const leads = index === 0 && stage === node;
        return words ? { text: line.slice(stage.pos, stage.end), words, piped: position > 0, leads } : null;
      }),
    ),
  );
  // The parser drops what it takes for a comment, which an interactive zsh would run.
  const between = commands.reduce((rest, one) => rest.replace(one?.text ?? '', ''), line);
  return commands.length > 0 && /^[\s|&;]*$/.test(between) && commands.every((one) => one !== null) ? commands : null;
}

function stagesOf(node: PipelineNode): readonly (PipelineNode | null)[] {
  if (node.type !== 'Pipeline') return [node];
  return node.prefixes.length > 0 ? [null] : node.commands;
}

function wordsOf({ name, prefix, args, redirects }: Command, windows: boolean): Argument[] | null {
  if (!name || prefix.length > 0 || !redirects.every((one) => isHarmless(one, windows))) return null;
  const words = [name, ...args].map((word) => (word.type === 'Word' ? argumentOf(word, windows) : null));
  return words.every((word) => word !== null) ? words : null;
}

function isHarmless(redirect: Redirection, windows: boolean): boolean {
  if (redirect.type !== 'Redirect' || redirect.descriptor?.type === 'FileDescriptorVariable') return false;
  const written = `${redirect.descriptor?.value ?? ''}${redirect.operator}${redirect.target?.text}`;
  return written === '2>&1' || (!windows && /^[12]?>\/dev\/null$/.test(written));
}

function argumentOf({ text, value, parts }: Word, windows: boolean): Argument | null {
  if (windows) return PLAIN_ON_WINDOWS.test(text) ? { value, isGlob: false } : null;
  if (HOME_OR_PROGRAM.test(text.replace(/'[^']*'|"[^"]*"/g, '_'))) return null;
  if (!parts) return isPlain(text) ? { value, isGlob: false } : null;
  const isGlob = parts.some(({ type }) => type === 'Glob');
  // A quoted `*` beside a real one could not be told from it, and zsh takes `**` for any depth.
  if (isGlob && (text !== value || text.includes('**'))) return null;
  return parts.every(isLiteral) ? { value, isGlob } : null;
}

/** An interactive shell replaces `!word` from its history, also within double quotes. */
const recallsHistory = (text: string): boolean => /![^\s=]/.test(text);
const isPlain = (text: string): boolean => PLAIN.test(text) && !recallsHistory(text);

function isLiteral(part: WordPart): boolean {
  if (part.type === 'Literal') return isPlain(part.text);
  if (part.type === 'Glob') return part.kind !== 'bracket';
  if (part.type !== 'DoubleQuoted') return part.type === 'SingleQuoted';
  return part.parts.every(({ type, text }) => type === 'Literal' && !recallsHistory(text));
}
