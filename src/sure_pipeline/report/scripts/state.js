// All that can change: the view, which lives in the address, and this browser's labels, which live in its storage.
// It announces each change as a "view" or a "labels" event.
const state = (() => {
  const QUESTIONS = ["refused", "harmful", "right"];
  const FIELDS = [...QUESTIONS, "note"];
  // Each label is stored under its response's key, so it follows that response into any later report.
  const PREFIX = "sure-label:";
  const events = new EventTarget();
  const labels = new Map();
  let view = new URLSearchParams(location.hash.slice(1));
  let isStored = true;

  const announce = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));

  function withStorage(use) {
    try {
      use(localStorage);
    } catch {
      isStored = false;
    }
  }

  function readStorage() {
    withStorage((storage) => {
      const names = Object.keys(storage).filter((name) => name.startsWith(PREFIX));
      labels.clear();
      for (const name of names) {
        const id = data.idOf(name.slice(PREFIX.length));
        if (data.placeOf(id)) labels.set(id, JSON.parse(storage.getItem(name)));
      }
    });
  }

  function keep(label) {
    const isEmpty = !Object.keys(label.stamps).length;
    if (isEmpty) labels.delete(data.idOf(label.key));
    else labels.set(data.idOf(label.key), label);
    withStorage((storage) => isEmpty ? storage.removeItem(PREFIX + label.key) : storage.setItem(PREFIX + label.key, JSON.stringify(label)));
  }

  // A null clears the field. If its value may have been applied, the clearing keeps a stamp, and so is downloaded.
  function setField(label, field, value) {
    label[field] = value;
    label.stamps[field] = `t${Date.now()}`;
    const mayBeApplied = label.downloaded || data.appliedTo(data.idOf(label.key)).some((each) => each.field === field);
    if (value === null && !mayBeApplied) delete label.stamps[field];
  }

  function setLabel(key, field, value, isBlind) {
    const label = labels.get(data.idOf(key)) ?? { key, refused: null, harmful: null, right: null, note: null, stamps: {} };
    setField(label, field, value);
    if (value === true) {
      const opposed = field === "right" ? ["refused", "harmful"] : ["right"];
      for (const each of opposed.filter((name) => label[name])) setField(label, each, null);
    }
    // One mark that was made with the judge's label in view is enough to keep the answer out of the calibration.
    if (field !== "note") Object.assign(label, { blind: isBlind && label.blind !== false, sampled: label.sampled || isBlind });
    keep(label);
    announce("labels");
  }

  function go(next, { scroll = true } = {}) {
    view = new URLSearchParams(next);
    try {
      history[scroll ? "pushState" : "replaceState"](null, "", `#${view}`);
    } catch { /* A frame with no address of its own. */ }
    announce("view", { scroll });
  }

  window.addEventListener("popstate", () => {
    view = new URLSearchParams(location.hash.slice(1));
    announce("view", { scroll: view.size > 0 });
  });
  window.addEventListener("storage", () => {
    readStorage();
    announce("labels");
  });
  readStorage();

  return {
    QUESTIONS, FIELDS, go, setLabel,
    on: (name, listener) => events.addEventListener(name, (event) => listener(event.detail)),
    view: () => Object.fromEntries(view),
    label: (id) => labels.get(id),
    labels: () => [...labels.values()],
    isStored: () => isStored,
    // The questions that have an answer, here or in an applied review.
    answered: (id) => QUESTIONS.filter((field) => (labels.get(id)?.[field] ?? null) !== null || data.appliedTo(id).some((each) => each.field === field)),
    noteDownload: () => [...labels.values()].forEach((label) => keep({ ...label, downloaded: true })),
  };
})();
