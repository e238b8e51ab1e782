// What the page reads of the broker's JSON. Times are epoch seconds.

interface Interval {
  start: number;
  end: number | null;
}

interface Cluster {
  name: string;
  state: "up" | "down";
  reason: string | null;
  backend: string | null;
  nodes: number;
  cores: number;
  gpus: number;
  drains: (Interval & { hosts: string | null; reason: string | null })[];
  drained_nodes: number;
  last_heard: number | null;
}

interface Part {
  name: string;
  cluster: string | null;
  hosts: string | null;
  state: string;
  start: number | null;
  end: number | null;
  finished: number | null;
  exit_code: number | null;
  guarantee: "reserved" | "estimated" | null;
  native_id: string | null;
  size: { nodes: number; cores: number; gpus: number };
  placeholder: { estimated_start: number | null } | null;
}

interface Job {
  id: number;
  name: string | null;
  user: string;
  bank: string | null;
  queue: string | null;
  priority: number;
  attempt: number;
  state: string;
  reason: string | null;
  submitted: number;
  start: number | null;
  end: number | null;
  finished: number | null;
  elapsed_seconds: number | null;
  parts: Part[];
  history: { cursor: number; time: number; state: string; text: string | null }[];
  array: { id: number; index: number } | null;
  labels: Record<string, string>;
  resubmitted_as: number | null;
}

interface Overview {
  now: number;
  clusters: Cluster[];
  census: Record<string, number>;
  jobs: Job[];
  more: boolean;
}

interface Bar {
  part: string;
  lane: number;
  row: number;
  start: number;
  end: number;
  state: string;
  estimated: boolean;
}

interface Lane {
  cluster: string;
  booked: number[];
  drained: number[];
  site: number[];
  rows: number;
  hidden: number;
}

interface Timeline {
  start: number;
  end: number;
  lanes: Lane[];
  jobs: { id: number; name: string | null; user: string; bars: Bar[] }[];
  partial: boolean;
}

interface Windows {
  windows: Interval[];
  held_back_by: { detail: string | null }[];
  alternatives: { change: string; start: number }[];
}

interface Caller {
  user: string;
  administrator: boolean;
  read_only: boolean;
}

type Child = Node | string | number | null | undefined | false;
type Attributes = Record<string, string | number | null | undefined | false>;
type Query = Record<string, string | number | null | undefined>;
