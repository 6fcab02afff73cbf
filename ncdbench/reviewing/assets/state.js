// Where this tab is, and what the server last sent for it.

import { recall } from "./parts.js";

export const UNFILTERED = { text: "", show: "all", where: {}, sought: null };

export const state = {
  place: recall("place") ?? { view: "group", group: "", order: "typical", stacks: true, ...UNFILTERED },
  screen: null,
  pair: recall("pair") ?? 0,

  get groups() {
    return this.screen.overview.groups;
  },
  // The version that is drawn. With it, the server refuses an action that would overwrite newer work.
  get seen() {
    return this.screen?.overview.version;
  },
  groupNamed(name) {
    return this.groups.find((group) => group.name === name);
  },
};
