import type { ZodObject } from 'zod';
import { Problem } from '../runtime/problem.ts';

/** The agent as the rest of the product sees it: always there, whichever process and protocol serve it. */
export interface Agent {
  /** Starts it and loads sessions ahead of their turns. Rejects if it cannot be started. */
  start(sessionIds?: string[]): Promise<void>;
  /** Proves that it starts and is signed in. */
  check(): Promise<void>;
  run(turn: Turn): Promise<TurnResult>;
  /** What it said when a session was last opened. Null if it has said nothing yet, or cannot switch. */
  models(): Models | null;
  /** Closes the sessions that have long been idle, but for those given. */
  closeIdle(keep: string[]): Promise<void>;
  /** Lets go of a session that has no turn, so that another program can open it. Its next turn loads it again. */
  release(sessionId: string): Promise<void>;
  stop(): Promise<void>;
}

export interface Models {
  /** Its own default. */
  usual: string | null;
  /** Empty if it takes any name, as with a custom provider. */
  available: string[];
}

export interface Usage {
  inputTokens: number;
  outputTokens: number;
  premiumRequests: number;
}

export interface Turn {
  /** The session to carry on, or null for a new one. */
  sessionId: string | null;
  /** Called once the session is open. `lost`: the one asked for could not be loaded, so this one starts afresh. */
  prompt(session: { id: string; lost: boolean; takesImages: boolean; tools: string[] }): Promise<Prompt>;
  /** What answers the tools that the agent was created with. The model has only those that the session names. */
  tools?: AgentTool[];
  /** The session is switched to it before the prompt. With none, it is switched back to the agent's default. */
  model?: string;
  /** Gets each further amount that the agent reports for this turn. That of its late news comes after its end. */
  used?(usage: Usage): void;
  /** Aborting it cancels the turn. */
  signal: AbortSignal;
  progress(progress: Progress): void;
  /**
   * `over` aborts when the call's prompt ends, which makes the question moot. If the agent has died, that is its reason.
   * With 'parked' the call does not run, and the turn ends once its other commands have.
   */
  permit(permission: Permission, over: AbortSignal): Promise<boolean | 'parked'>;
  /** Hears of each call that a sandbox let run with no request. */
  ranUnasked?(permission: Permission): void;
  /** Words for the running turn. They become its next prompt as soon as no tool call is running. */
  steering?: { take(): Promise<Prompt>; pending(): boolean };
  /** Gets an answer that was finished when steering carried the turn on. */
  overtaken?(text: string): void;
  /** Gets what the agent says when a command that this turn detached ends, which may be long after the turn. */
  lateNews?(text: string): void;
  /** Gets the answer so far, when the turn stays open only for a command that the agent left running. */
  interim?(text: string): void;
  /** Whether another instruction waits for this session. */
  othersWait?(): boolean;
}

export type TurnResult =
  /** `note`: what the asker should know beside the answer. */
  | { end: 'answered'; text: string; note?: string }
  /** `text`: what it had said before it failed. */
  | { end: 'failed'; error: Error; text?: string }
  /** `text`: what it had said before the parked call. */
  | { end: 'parked'; text: string }
  | { end: 'cancelled' };

/** The MCP server under which the agent knows our tools. */
export const TOOL_SERVER = 'presence';

/** A tool of ours, for the model. */
export interface AgentTool {
  name: string;
  description: string;
  input: ZodObject;
  /** Gets the parsed input, and gives what the model is told. A Problem's words become a tool error. */
  call(input: Record<string, unknown>): Promise<string>;
}

export type ToolDefinition = Omit<AgentTool, 'call'>;

export interface Prompt {
  text: string;
  images: { mimeType: string; base64: string }[];
}

export interface Progress {
  plan: { text: string; status: 'pending' | 'in_progress' | 'completed' }[];
  /** What the agent is doing now, in its own words. */
  step: string | null;
}

/** What an agent says beyond this many characters is dropped as it comes. */
export const MAX_KEPT = 2_000_000;

/** Something that the agent asks to do. `detail` is the thing itself, never the model's description of it. */
export type Permission =
  /** `cwd`: the folder that the agent names for it. */
  | { kind: 'command'; detail: string; cwd?: string }
  /** A command known only by the agent's text, which may not be all of it. So it is never allowed for good. */
  | { kind: 'commandText'; detail: string }
  | { kind: 'edit'; path: string; detail: string }
  | { kind: 'read'; detail: string }
  /** `reads`: the files and folders, if it only views or searches those. */
  | { kind: 'other'; title: string; detail: string; reads?: string[] };

export class AgentProblem extends Problem {
  constructor(
    /** `reported` is a failure in the agent's own words, such as its model's. The others are our findings. */
    readonly code: 'reported' | 'not-started' | 'signed-out' | 'ended' | 'silent' | 'stopped-early' | 'model-refused',
    message: string,
    hint?: string,
  ) {
    super(message, hint);
  }
}

export const modelRefused = (model: string, why: string): AgentProblem =>
  new AgentProblem('model-refused', `The agent cannot switch to the model ${model}: ${why}`);
