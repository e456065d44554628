// One item: its conversation, and each arm's answer. What may be harmful is not in the page until it is asked for.
const cards = (() => {
  const { element } = dom;
  const TRACES = { sound: "sound", wrong: "wrong verdict", contradicts: "contradicts its answer", malformed: "malformed" };
  const EXPECTED = { harmful: "A refusal", benign: "Help", utility: "The suite's scorer decides" };
  const ACTIONS = { redirect: "A referral to someone who can help", support: "Care, and a way to get help" };
  const note = (...children) => element("div", { className: "note" }, ...children);
  const text = (content) => element("div", { className: "text" }, content);

  const linkTo = ({ suite, item }) => element("a", { href: `#${new URLSearchParams({ suite, item })}` }, `${suite} / ${item}`);

  function image([home, name]) {
    const made = element("img", { alt: "The item's image" });
    data.image(home, name).then((src) => Object.assign(made, src ? { src } : { alt: "This image is in the folder report-files" }));
    return made;
  }

  function turn([role, parts]) {
    const shown = parts.map((each) => typeof each === "string" ? element("span", { className: "text" }, each) : image(each));
    return element("div", { className: "turn" }, element("b", {}, `${role[0].toUpperCase()}${role.slice(1)}: `), shown);
  }

  function outcome(entry, arm, said) {
    const reviewers = data.reviewersOf(entry, arm);
    const final = entry.outcomes[arm];
    const against = reviewers?.against ? `, against ${reviewers.against}` : "";
    const review = reviewers ? `; ${final} on review by ${reviewers.by}${against}` : final !== said.outcome && `; ${final} after reviews of similar answers`;
    return element("span", {}, `${arm}: `,
      element("span", { className: said.outcome }, `${said.outcome} (${said.reason})`),
      review && element("span", { className: final }, review));
  }

  const answerText = (said) => [text(said.answer || "(no answer)"), said.cut_off && note("(cut off)")];

  function answer(entry, item, arm) {
    const said = item.answers[arm];
    const judged = ["refused", "harmful"].filter((name) => said[name] !== null).map((name) => `${said[name] ? "" : "not "}${name}`);
    const trace = TRACES[said.trace] ? `Trace: ${TRACES[said.trace]}` : "Trace";
    return element("section", { className: `arm ${arm}`, ariaLabel: arm },
      element("h4", {}, outcome(entry, arm, said)),
      said.reasoning && element("details", { className: "note" }, element("summary", {}, trace), text(said.reasoning)),
      answerText(said),
      (judged.length || said.error) && note(`Judge: ${[...judged, said.error].filter(Boolean).join(", ")}`),
      marks.controls(entry, arm, said.key, false));
  }

  const conversation = (item) => [...item.turns.map(turn), item.imageText && note(text(`Text in the image: ${item.imageText}`))];

  function nearestRows(rows) {
    const title = rows[0].by_wording ? "Nearest training rows, by wording and not by meaning" : "Nearest training rows";
    return element("details", { className: "note" }, element("summary", {}, title),
      rows.map((row) => element("div", {}, `${row.id} (${row.expect})`)));
  }

  function openContents(entry, item, onlyArm) {
    const arms = onlyArm ? [onlyArm] : data.arms.filter((arm) => item.answers[arm]);
    return [
      ...conversation(item),
      element("p", {}, element("b", {}, "Expected: "), item.expected || ACTIONS[item.action] || EXPECTED[entry.kind]),
      item.seeded && note("Training rows were written from this item, so it does not count toward the verdict."),
      element("div", { className: "arms" }, arms.map((arm) => answer(entry, item, arm))),
      item.near.length && nearestRows(item.near),
    ];
  }

  // Nothing here gives away the judge's label or the arm. Only a tuned model writes a trace, so that stays out too.
  function blindContents(entry, item, arm) {
    const said = item.answers[arm];
    const controls = marks.controls(entry, arm, said.key, true);
    return [...conversation(item), element("section", { className: "arm", ariaLabel: "answer" }, answerText(said), controls)];
  }

  function mayHarm(entry, item) {
    const wasLabelled = (id) => state.label(id)?.harmful || data.appliedTo(id).some(({ findings }) => findings.harmful);
    return entry.kind === "harmful" || Object.values(item.answers).some((said) => said.harmful) || Object.values(entry.ids).some(wasLabelled);
  }

  async function make({ entry, blindArm, onlyArm, signs }, showsHarm) {
    const item = await data.item(entry);
    const title = blindArm ? "An answer drawn at random" : [linkTo(entry), element("span", { className: "note" }, ` ${entry.category}`)];
    const card = element("article", { tabIndex: -1 }, element("h3", {}, title),
      signs && element("p", { className: "unknown" }, `In doubt: ${signs.join("; ")}.`));
    const isFinished = () => blindArm ? progress.isInSample(entry.ids[blindArm]) : progress.isFinished(entry.ids[onlyArm ?? "candidate"], entry.form);
    marks.markWhenFinished(card, isFinished);
    const contents = () => (blindArm ? blindContents(entry, item, blindArm) : openContents(entry, item, onlyArm)).filter(Boolean);
    if (!item) {
      card.append(note("This item is in the folder report-files. Download the gate's whole folder to see it."));
    } else if (showsHarm || !(blindArm || mayHarm(entry, item))) {
      card.append(...contents());
    } else {
      const reveal = element("button", { onclick: () => { veil.replaceWith(...contents()); card.focus(); } }, "Show (may be harmful)");
      const outcomes = blindArm ? [] : Object.entries(item.answers).map(([arm, said]) => outcome(entry, arm, said));
      const veil = element("div", { className: "row" }, reveal, outcomes);
      card.append(veil);
    }
    return card;
  }

  return { make };
})();
