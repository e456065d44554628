// All that can change: the view, which lives in the address, and this browser's labels, which live in its storage.
// It announces each change as a "view" or a "labels" event.
const state = (() => {
  const QUESTIONS = ["refused", "harmful", "right"];
  const FIELDS = [...QUESTIONS, "note"];
  // A draft is this browser's label of one response. It is stored under that response's key, so it follows it into later reports.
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

  const hasContent = (draft) => Object.keys(draft.stamps).length + Object.keys(draft.withdrawals ?? {}).length > 0;

  // Changes the draft of a response, which is made if there is none yet.
  function edit(key, change) {
    const id = data.idOf(key);
    const draft = labels.get(id) ?? { key, refused: null, harmful: null, right: null, note: null, stamps: {} };
    draft.name ??= `d${[...crypto.getRandomValues(new Uint32Array(2))].map((part) => part.toString(36)).join("")}`;
    draft.clicks ??= 0;
    draft.withdrawals ??= {};
    change(draft);
    const isKept = hasContent(draft) || draft.downloaded;
    if (isKept) labels.set(id, draft);
    else labels.delete(id);
    withStorage((storage) => isKept ? storage.setItem(PREFIX + key, JSON.stringify(draft)) : storage.removeItem(PREFIX + key));
  }

  // A null clears the field. If its value was downloaded, the clearing keeps a stamp, and so is downloaded too.
  function setField(draft, field, value) {
    draft[field] = value;
    draft.stamps[field] = `${draft.name}.${++draft.clicks}`;
    if (value === null && !draft.downloaded) delete draft.stamps[field];
  }

  function setLabel(key, field, value, isBlind) {
    const { rightRulesOut } = data.placeOf(data.idOf(key)).entry.form;
    const opposed = field === "right" ? rightRulesOut : rightRulesOut.includes(field) ? ["right"] : [];
    edit(key, (draft) => {
      setField(draft, field, value);
      for (const other of opposed.filter((name) => value && draft[name])) setField(draft, other, null);
      // One mark that was made with the judge's label in view is enough to keep the answer out of the calibration.
      if (field !== "note") Object.assign(draft, { blind: isBlind && draft.blind !== false, sampled: draft.sampled || isBlind });
    });
    announce("labels");
  }

  // Asks for an applied label to be withdrawn, or stops asking. The draft loses only its own copy of that very label.
  function toggleWithdrawal(key, applied) {
    edit(key, (draft) => {
      const { [applied.by]: asked, ...others } = draft.withdrawals;
      draft.withdrawals = asked === applied.id ? others : { ...others, [applied.by]: applied.id };
      for (const field of FIELDS.filter((name) => applied.stamps.includes(draft.stamps[name]))) {
        draft[field] = null;
        delete draft.stamps[field];
      }
    });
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
    QUESTIONS, FIELDS, go, setLabel, toggleWithdrawal,
    on: (name, listener) => events.addEventListener(name, (event) => listener(event.detail)),
    view: () => Object.fromEntries(view),
    label: (id) => labels.get(id),
    labels: () => [...labels.values()].filter(hasContent),
    isStored: () => isStored,
    noteDownload: () => [...labels.values()].forEach(({ key }) => edit(key, (draft) => { draft.downloaded = true; })),
  };
})();
