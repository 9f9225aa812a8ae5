// What the page and cli/src/console send each other.

export type Mode = "TOOLS" | "CODE" | "HYBRID";

export interface Target {
  namespace: string;
  name: string;
}

export interface Exposition extends Target {
  plan: string;
  health: "ready" | "waiting" | "failing";
  cause: string;
  url: string | null;
  mode: Mode | null;
  operations: number | null;
}

export interface Overview {
  place: string;
  notice: string | null;
  expositions: Exposition[];
  plans: Target[];
}

export type RuleList =
  "includedOperations" | "excludedOperations" | "includedTags" | "excludedTags";

export interface Choices extends Record<RuleList, string[]> {
  toolExposureMode: Mode;
  readOnly: boolean;
}

export interface Plan {
  service: string;
  choices: Choices;
  owner: { tool: string; source: string | null } | null;
  home:
    { kind: "cluster"; writable: boolean } | { kind: "file"; path: string } | { kind: "memory" };
}

export interface Operation {
  name: string;
  summary: string;
  tags: string[];
  changes: boolean;
}

export interface Operations {
  /** Its digest. */
  description: string;
  notes: string[];
  operations: Operation[];
}

/** The last three say what keeps an operation out, whatever its checkbox says. */
export type State = "offered" | "withheld" | "service" | "tags" | "readOnly";

export interface Cost {
  mode: Mode;
  tools: number;
  bytes: number;
}

export interface Caller {
  key: string;
  forward: string;
}

export interface Found {
  tools: { name: string; description?: string }[];
  matched: number;
}

export interface Timeline {
  durationMs: number;
  calls: {
    tool: string;
    arguments: unknown;
    startMs: number;
    durationMs: number;
    outcome: string;
    ok: boolean;
  }[];
}

export interface Run {
  failed: boolean;
  result: string;
  logs: string | null;
  timeline: Timeline | null;
}

type Change = Target & { before: Choices; after: Choices };
type Trial = Target & Caller;

/** Each request, and its answer. */
export interface Requests {
  session: [object, { token: string }];
  overview: [object, Overview];
  plan: [Target, Plan];
  operations: [Target, Operations];
  choose: [
    Target & { rules: Choices; picks: Record<string, boolean> },
    { choices: Choices; states: State[]; description: string },
  ];
  cost: [Target & { choices: Choices }, Cost[]];
  yaml: [Change, string];
  save: [Change, Plan];
  search: [Trial & { query: string }, Found];
  types: [Trial & { tool: string }, string];
  run: [Trial & { code: string }, Run];
}

export interface Page {
  title: string;
  node: HTMLElement;
  /** Told of each new overview while the page is shown. */
  update(overview: Overview): void;
  isUnsaved?(): boolean;
  /** Whether it stays as it is while another page is shown. One that is unsaved always does. */
  lasts?: boolean;
}
