// The unsaved state of a plan. toolgate turns ticks into rules, as only it knows what rules match.

/** @import { Choices, State, Target } from "./types.js" */
import { ask, coalesced } from "./api.js";

/** @param {Choices} one @param {Choices} other */
export function isSame(one, other) {
  return JSON.stringify(one) === JSON.stringify(other);
}

export class Draft {
  /** The digest of the description that the page lists. Without one, rules are taken as typed. */
  description = "";
  /** Whether the description has changed since, so that `states` would not fit the list. */
  isOutdated = false;
  /** The rules that `#picks` depart from. */
  #rules;
  /** @type {Map<string, boolean>} */
  #picks = new Map();
  /** The picks that `choices` holds. */
  #taken = this.#picks;
  #tell;
  /** @type {State[]} */
  states = [];
  /** How many operations the saved plan offers. @type {number | null} */
  offeredWhenSaved = null;
  /** Resolves once `choices` holds every edit so far. */
  settled = Promise.resolve();

  /** @param {Target} target @param {Choices} saved @param {(error?: unknown) => void} tell */
  constructor(target, saved, tell) {
    this.target = target;
    this.saved = this.choices = this.#rules = saved;
    this.#tell = tell;
  }

  get isChanged() {
    return !isSame(this.choices, this.saved);
  }

  get offered() {
    return this.states.filter((state) => state === "offered").length;
  }

  get change() {
    return { ...this.target, before: this.saved, after: this.choices };
  }

  /** @param {string} description */
  describe(description) {
    this.description = description;
    this.isOutdated = false;
    this.states = [];
    this.offeredWhenSaved = null;
    this.#revise();
  }

  /** @param {Choices["toolExposureMode"]} toolExposureMode */
  setMode(toolExposureMode) {
    this.choices = { ...this.choices, toolExposureMode };
    this.#tell();
  }

  /** @param {Partial<Choices>} rules */
  setRules(rules) {
    this.choices = this.#rules = { ...this.choices, ...rules };
    this.#picks = this.#taken = new Map();
    this.#revise();
  }

  /** @param {string[]} names @param {boolean} isOffered */
  pick(names, isOffered) {
    this.#picks = new Map(this.#picks);
    for (const name of names) this.#picks.set(name, isOffered);
    this.#revise();
  }

  /** @param {Choices} saved */
  reset(saved) {
    this.saved = saved;
    this.offeredWhenSaved = null;
    this.setRules(saved);
  }

  /** Edits that are made meanwhile stay, as changes to what was sent. */
  async save() {
    const { change } = this;
    const plan = await ask("save", change);
    await this.settled;
    if (isSame(this.choices, change.after)) return this.reset(plan.choices);
    this.saved = change.after;
    this.offeredWhenSaved = null;
    this.#tell();
  }

  /** Takes in what someone else has saved, unless there are edits to lose. */
  async catchUp() {
    const { saved } = this;
    const plan = await ask("plan", this.target).catch(() => null);
    await this.settled;
    const isUntouched = saved === this.saved && !this.isChanged;
    if (plan && isUntouched && !isSame(plan.choices, saved)) this.reset(plan.choices);
  }

  #revise() {
    if (this.description) this.settled = this.#choose();
    else this.#tell();
  }

  #choose = coalesced(async (isStale) => {
    const picks = this.#picks;
    try {
      const chosen = await ask("choose", {
        ...this.target,
        rules: this.#rules,
        picks: Object.fromEntries(picks),
      });
      if (isStale()) return;
      const { toolExposureMode } = this.saved;
      const isAsSaved = isSame({ ...chosen.choices, toolExposureMode }, this.saved);
      this.choices = { ...chosen.choices, toolExposureMode: this.choices.toolExposureMode };
      this.states = chosen.states;
      this.isOutdated = chosen.description !== this.description;
      this.#taken = picks;
      if (isAsSaved) this.offeredWhenSaved = this.offered;
      this.#tell();
    } catch (error) {
      this.#picks = this.#taken;
      this.#tell(error);
    }
  });
}
