/** A photo is its position in the lists of `PageData`, most doubted first. */
type Photo = number;

/** What tells one photo set from another, wherever it is kept and however it has been cleaned. */
interface Identity {
  name: string;
  classes: string[];
  /** Digests of a few photos, by path. */
  sample: Record<string, string>;
}

/** What page.py embeds. A class is its position in `classes`. */
interface PageData extends Identity {
  root: string | null;
  /** Addresses at which the root folder may be found. */
  folders: string[];
  paths: string[];
  given: number[];
  /** One letter a photo: t for train, v for val and e for test. */
  splits: string;
  /** In thousandths, or -1 where the label was not judged. */
  scores: number[];
  /** `guessesEach` classes for each photo in turn, padded with -1. */
  guesses: number[];
  guessesEach: number;
  suspects: Photo[];
  verified: Photo[];
  strays: Photo[];
  groups: Photo[][];
  lookAlikes: number[][];
  noise: (number | null)[];
  typical: Photo[][];
  nearest: Record<Photo, Record<number, Photo[]>>;
  thumbnails: Record<Photo, string>;
  /** The decisions of the review file that `fit` was given. */
  actions: Action[];
}

/** A photo's label, whether a near-copy stays, or whether two classes are one. */
type Topic = "photo" | "copy" | "classes";

interface Change {
  about: Topic;
  subject: string;
  /** "open" takes a decision back. */
  choice: "label" | "drop" | "keep" | "merge" | "open";
  label?: string;
  /** The label that the photo had in the data. */
  was?: string;
  /** The actions on this subject that the person could see, and so overruled. */
  replaces?: string[];
}

/** One key press or click. Actions are only ever added, so reviews merge by taking their union. */
interface Action {
  id: string;
  /** Empty until it leaves the browser in which it was made. */
  by: string;
  time: string;
  changes: Change[];
  bulk?: boolean;
  undoes?: string;
}

interface Opinion {
  change: Change;
  action: Action;
}

/** "merged" is a suspect whose two classes have become one. */
type State = "open" | "keep" | "change" | "drop" | "merged" | "disputed";

interface Outcome {
  state: State;
  label: string;
  verified: boolean;
}

interface Row {
  path: string;
  label: string;
  split: string;
  verified: boolean;
}

/** What one card stands for. */
type Item =
  | { kind: "label" | "stray" | "dispute"; photo: Photo }
  | { kind: "copies" | "leak"; photos: Photo[] }
  | { kind: "classes"; names: string[] };

interface Choice {
  key: string;
  text: string;
  /** The text on a card, for the choices that are shown there. */
  short?: string;
  chosen?: boolean;
  bulk?: boolean;
  /** The picker supplies the label. */
  picks?: boolean;
  changes(label: string): Change[];
}

interface Settings {
  person: string;
  folder: string;
}
