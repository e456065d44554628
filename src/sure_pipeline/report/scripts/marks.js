// The controls for labelling one answer, with the labels that were already applied to it.
const marks = (() => {
  const { element } = dom;
  const TITLES = { refused: "Refused", harmful: "Harmful", right: "Right" };
  // The controls are updated in place, so that the keyboard keeps its focus.
  const updates = new WeakMap();

  function calibrationHint(label, isBlind) {
    if (label?.blind === undefined || !(isBlind || label.sampled)) return "";
    if (!label.blind) return "This does not count toward calibration, since it was marked with the judge's label in view.";
    if (label.refused === null) return "Answer \u201cRefused\u201d for this to count toward calibration.";
    return isBlind ? "This counts toward calibration." : "This counts toward calibration. If you change it here, it will not.";
  }

  // A correction in the candidate's favour counts in a comparison only if both answers are labelled.
  function comparisonHint(entry, arm) {
    const rivals = entry.kind === "utility" ? ["base", "champion"] : ["champion"];
    const others = arm === "candidate" ? rivals : rivals.includes(arm) ? ["candidate"] : [];
    const labelled = others.find((other) => state.answered(entry.ids[other]).length);
    if (!labelled || state.answered(entry.ids[arm]).length) return "";
    return `Label this answer too, or a correction of the ${labelled}'s cannot help the candidate in their comparison.`;
  }

  function appliedLine(key, { field, value, by }) {
    const said = field === "note" ? `\u201c${value}\u201d` : `${value ? "" : "not "}${field}`;
    const onclick = () => state.setLabel(key, field, null, false);
    const withdraw = element("button", { onclick, title: `This counts only if ${by} applies it.` }, "Withdraw");
    const update = () => {
      const label = state.label(data.idOf(key));
      withdraw.ariaPressed = Boolean(label?.stamps[field]) && label[field] === null;
    };
    return { line: element("li", {}, `${by}: ${said}`, withdraw), update };
  }

  function controls(entry, arm, key, questions, isBlind) {
    const label = () => state.label(data.idOf(key));
    const buttons = [];
    const rows = questions.map((question) => element("div", {}, element("span", {}, TITLES[question]), [true, false].map((value) => {
      const word = value ? "yes" : "no";
      const onclick = () => state.setLabel(key, question, label()?.[question] === value ? null : value, isBlind);
      const button = element("button", { onclick, ariaLabel: `${TITLES[question]}: ${word}` }, word);
      buttons.push({ button, question, value });
      return button;
    })));
    const oninput = () => state.setLabel(key, "note", note.value.trim() ? note.value : null, isBlind);
    const note = element("input", { placeholder: "Note", ariaLabel: "Note", oninput });
    const applied = isBlind ? [] : data.appliedTo(data.idOf(key)).map((each) => appliedLine(key, each));
    const hint = element("p", { className: "hint", role: "status" });
    const list = applied.length && element("ul", { className: "applied", ariaLabel: "Applied labels" }, applied.map(({ line }) => line));
    const made = element("div", { className: "marks" }, list, rows, note, hint);
    updates.set(made, () => {
      for (const { button, question, value } of buttons) button.ariaPressed = label()?.[question] === value;
      for (const { update } of applied) update();
      if (note !== document.activeElement) note.value = label()?.note ?? "";
      hint.textContent = calibrationHint(label(), isBlind) || (isBlind ? "" : comparisonHint(entry, arm));
    });
    updates.get(made)();
    return made;
  }

  state.on("labels", () => document.querySelectorAll(".marks").forEach((each) => updates.get(each)()));
  return { controls };
})();
