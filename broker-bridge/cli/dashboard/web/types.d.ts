// What the plugin sends. ../pages.h makes it.

type Texts = Record<string, string>;
type Tone = "good" | "bad" | "busy" | "queued" | "held" | "off";
type Content = Node | string | number | false | undefined | Content[];

interface Cluster {
  name: string;
  readOnly: boolean;
  nodes: number;
  requests: number;
  loading: boolean;
  hasNodes: boolean;
  denied: string[];
  missing: string[];
  denial?: string;
  outage?: string;
}

/** It has only the stamp if that is the one that was seen. */
interface Reply {
  stamp: string;
  cluster?: Cluster;
  page?: unknown;
  error?: string;
}

interface Button {
  verb: string;
  subject: string;
  detail: string;
  label: string;
  prohibition: string;
}

interface Preview {
  label: string;
  command: string;
  question: string;
  nodes: number;
  effect: string;
  drastic: boolean;
  prohibition: string;
}

interface Outcome {
  succeeded: boolean;
  output: string;
}

interface Refusal {
  error: string;
}

interface Slice {
  rows: number;
  page: number;
  pages: number;
}

interface Count {
  state: string;
  nodes: number;
}

interface Summary {
  id: string;
  kind: string;
  name: string;
  phase: string;
  work: string;
  step: string;
  reason: string;
  created: string;
  plan: string;
  traffic: string;
  counts: Count[];
}

interface Target {
  name: string;
  nodes: number;
  versions: { version: string; nodes: number }[];
  others: number;
  unhealthy: number;
}

interface OverviewPage {
  nodes: number;
  online: number;
  troubled: number;
  problems: { code: string; nodes: number }[];
  requests: number;
  saved: string;
  targets: Target[];
  targetsLeftOut: number;
  active: Summary[];
  activeLeftOut: number;
  settled: Summary[];
}

interface RolloutsPage {
  plans: Summary[];
  jobs: Summary[];
  slice: Slice;
}

interface Group {
  code: string;
  reason: string;
  remedy: string;
  nodes: number;
  first: string[];
  filter: Texts;
}

interface Stage {
  number: number;
  state: string;
  text: string;
  counts: Count[];
}

interface Site {
  name: string;
  /** Each is followed by a space. */
  names: string;
  /** A letter for each node: "a" for the map's first state, or "A" if the node is at work. */
  cells: string;
}

interface RolloutPage {
  summary: Summary;
  reason: string;
  notes: string[];
  jobId: string;
  jobs: Summary[];
  stages: Stage[];
  map: { label: string; labels: string[]; states: string[]; sites: Site[] };
  failures: Group[];
  waits: Group[];
  revisions: {
    number: number;
    age: string;
    author: string;
    state: string;
    content: string;
    buttons: Button[];
  }[];
  buttons: Button[];
}

interface NodeRow {
  name: string;
  online: boolean;
  lasted: string;
  problems: string[];
  version?: string;
  architecture?: string;
  certificateExpiry?: string;
  timeZone?: string;
  labels?: Texts;
  diskPercent?: number;
  inventory?: {
    targets: { name: string; version?: string; healthy?: boolean; since: string }[];
    system?: { os?: string; kernel?: string; runtime?: string };
  };
}

interface NodesPage {
  rows: NodeRow[];
  slice: Slice;
  fleet: number;
  unknown: number;
  unenrolled: number;
  mistake: string;
  targets: string[];
  problemCodes: string[];
}

interface NodePage {
  node: NodeRow;
  logs: Record<string, Button[]>;
  images: { name: string; digest: string; pinned: boolean }[];
  imagesOmitted: number;
  jobs: { summary: Summary; state: string; reason: string; remedy: string }[];
  jobsSearched: number;
  buttons: Button[];
}

interface EnrollmentRequest {
  node: string;
  fingerprint: string;
  token: string;
  device: Texts;
  note: string;
  denied: boolean;
  age: string;
  buttons: Button[];
}

interface Token {
  name: string;
  used: number;
  uses: number;
  expires: string;
  expired: boolean;
  autoApprove: boolean;
  labels: Texts;
}

interface EnrollmentPage {
  requests: EnrollmentRequest[];
  slice: Slice;
  tokens: Token[];
  buttons: Button[];
}
