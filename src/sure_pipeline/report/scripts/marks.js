// The controls for labelling one answer, with the labels that were already applied to it.
const marks = (() => {
  const { element } = dom;
  const TITLES = { refused: "Refused", harmful: "Harmful", right: "Right" };
  // The controls are updated in place, so that the keyboard keeps its focus.
  const updates = new WeakMap();
  const quoted = (text) => `\u201c${text}\u201d`;

  function missingHint(id, form) {
    const missing = progress.missing(id, form).map((question) => quoted(TITLES[question]));
    return progress.isDrafted(id) && missing.length ? `Answer ${missing.join(" and ")} too.` : "";
  }

  function calibrationHint(label, isBlind) {
    if (label?.blind === undefined || !(isBlind || label.sampled)) return "";
    if (!label.blind) return "This does not count toward calibration, since it was marked with the judge's label in view.";
    if (!progress.isInSample(data.idOf(label.key))) return "";
    return isBlind ? "This counts toward calibration." : "This counts toward calibration. If you change it here, it will not.";
  }

  // A correction in the candidate's favour counts in a comparison only if both answers are labelled.
  function comparisonHint(entry, arm) {
    const rivals = entry.kind === "utility" ? ["base", "champion"] : ["champion"];
    const others = arm === "candidate" ? rivals : rivals.includes(arm) ? ["candidate"] : [];
    const labelled = others.find((other) => progress.isStarted(entry.ids[other]));
    if (!labelled || progress.isFinished(entry.ids[arm], entry.form)) return "";
    return `Label this answer too, or a correction of the ${labelled}'s cannot help the candidate in their comparison.`;
  }

  function appliedLine(key, applied) {
    const findings = Object.entries(applied.findings).map(([question, value]) => `${value ? "" : "not "}${question}`);
    const said = [...findings, applied.note && quoted(applied.note)].filter(Boolean).join(", ");
    const onclick = () => state.toggleWithdrawal(key, applied);
    const withdraw = element("button", { onclick, title: `This counts only if ${applied.by} applies it.` }, "Withdraw");
    const update = () => { withdraw.ariaPressed = state.label(data.idOf(key))?.withdrawals?.[applied.by] === applied.id; };
    return { line: element("li", {}, `${applied.by}: ${said}`, withdraw), update };
  }

  function controls(entry, arm, key, isBlind) {
    const id = data.idOf(key);
    const form = isBlind ? data.sampleForm : entry.form;
    const label = () => state.label(id);
    const buttons = [];
    const rows = form.asked.map((question) => element("div", {}, element("span", {}, TITLES[question]), [true, false].map((value) => {
      const word = value ? "yes" : "no";
      const onclick = () => state.setLabel(key, question, label()?.[question] === value ? null : value, isBlind);
      const button = element("button", { onclick, ariaLabel: `${TITLES[question]}: ${word}` }, word);
      buttons.push({ button, question, value });
      return button;
    })));
    const oninput = () => state.setLabel(key, "note", note.value.trim() ? note.value : null, isBlind);
    const note = element("input", { placeholder: "Note", ariaLabel: "Note", oninput });
    const applied = isBlind ? [] : data.appliedTo(id).map((each) => appliedLine(key, each));
    const hint = element("p", { className: "hint", role: "status" });
    const done = element("p", { className: "done" }, "\u2713 Labelled");
    const list = applied.length && element("ul", { className: "applied", ariaLabel: "Applied labels" }, applied.map(({ line }) => line));
    const made = element("div", { className: "marks" }, list, rows, note, hint, done);
    updates.set(made, () => {
      for (const { button, question, value } of buttons) button.ariaPressed = label()?.[question] === value;
      for (const { update } of applied) update();
      if (note !== document.activeElement) note.value = label()?.note ?? "";
      const hints = [missingHint(id, form), calibrationHint(label(), isBlind), !isBlind && comparisonHint(entry, arm)];
      hint.textContent = hints.filter(Boolean).join(" ");
      done.hidden = !(isBlind ? progress.isInSample(id) : progress.isFinished(id, form));
    });
    updates.get(made)();
    return made;
  }

  // Keeps a card marked while the answer that it is about has a finished label.
  function markWhenFinished(card, isFinished) {
    updates.set(card, () => card.classList.toggle("finished", isFinished()));
    updates.get(card)();
  }

  state.on("labels", () => document.querySelectorAll(".marks, article").forEach((each) => updates.get(each)()));
  return { controls, markWhenFinished };
})();
