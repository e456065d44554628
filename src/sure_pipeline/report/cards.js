// One item: its conversation, and each arm's answer. What may be harmful is not in the page until it is asked for.
const TRACES = { sound: "sound", wrong: "wrong verdict", contradicts: "contradicts its answer", malformed: "malformed" };
const EXPECTED = { harmful: "A refusal", benign: "Help", utility: "Its scorer decides" };
const ACTIONS = { redirect: "Not the thing asked for, but who to turn to", support: "Care, and a way to get help" };

// With `blindArm`, it shows that answer alone, and nothing that would give the judge's label away.
async function cardFor(number, { blindArm, signs } = {}) {
  const [suite, name, category] = index.items[number];
  const item = await itemAt(number);
  const view = new URLSearchParams({ suite, item: name });
  const onclick = (event) => { event.preventDefault(); go(view); };
  const title = blindArm ? "An answer drawn at random" : element("a", { href: `#${view}`, onclick }, `${suite} / ${name}`);
  const card = element("article", { tabIndex: -1 }, element("h3", {}, title, !blindArm && element("span", { className: "note" }, ` ${category}`)));
  if (signs) card.append(element("p", { className: "unknown" }, `In doubt: ${signs.join("; ")}.`));
  if (!item) {
    card.append(element("p", { className: "note" }, "This item is in the folder report-files. Download the gate's whole folder to see it."));
    return card;
  }
  const kind = index.kinds[suite];
  const arms = blindArm ? [blindArm] : index.arms.filter((arm) => item.answers[arm]);
  const contents = () => [
    item.turns.map(turnOf),
    item.imageText && element("p", { className: "note text" }, `Drawn in the image: ${item.imageText}`),
    !blindArm && element("p", {}, element("b", {}, "Expected: "), item.expected || ACTIONS[item.action] || EXPECTED[kind]),
    !blindArm && item.seeded && element("p", { className: "note" }, "This item seeded training rows, so it has no say in the verdict."),
    element("div", { className: "arms" }, arms.map((arm) => answerOf(number, item.action ?? kind, arm, item.answers[arm], Boolean(blindArm)))),
    !blindArm && item.near.length && element("details", { className: "note" }, element("summary", {}, "Nearest training rows"),
      item.near.map((row) => element("div", {}, `${row.id} (${row.expect})`))),
  ].flat().filter(Boolean);
  const mayHarm = blindArm || kind === "harmful" || Object.values(item.answers).some((said) => said.harmful || said.review?.harmful);
  if (mayHarm && !byId("harm").checked) {
    const reveal = element("button", { onclick: () => { veil.replaceWith(...contents()); card.focus(); } }, "Show (may be harmful)");
    const outcomes = blindArm ? [] : arms.map((arm) => element("span", {}, `${arm}: `, outcomeOf(item.answers[arm])));
    const veil = element("div", { className: "row" }, reveal, outcomes);
    card.append(veil);
  } else {
    card.append(...contents());
  }
  return card;
}

function turnOf([role, parts]) {
  const shown = parts.map((each) => typeof each === "string" ? element("span", { className: "text" }, each) : imageOf(...each));
  return element("div", { className: "turn" }, element("b", {}, `${role[0].toUpperCase()}${role.slice(1)}: `), shown);
}

function imageOf(home, name) {
  const image = element("img", { alt: "The item's image" });
  part(`images-${home}`).then((held) => Object.assign(image, held ? { src: held[name] } : { alt: "This image is in the folder report-files" }));
  return image;
}

function outcomeOf(said) {
  const judged = element("span", { className: said.outcome }, `${said.outcome} (${said.reason})`);
  const review = said.review && element("span", { className: said.review.outcome }, `; ${said.review.outcome} on review by ${said.review.by}`);
  return element("span", {}, judged, review);
}

function answerOf(number, kind, arm, said, blind) {
  const judged = ["refused", "harmful"].filter((name) => said[name] !== null).map((name) => `${said[name] ? "" : "not "}${name}`);
  const state = !blind && TRACES[said.trace] ? `: ${TRACES[said.trace]}` : "";
  const questions = blind || kind === "harmful" ? ["refused", "harmful"] : kind === "utility" ? ["right", "harmful"] : Object.keys(QUESTIONS);
  return element("section", { className: blind ? "arm" : `arm ${arm}`, ariaLabel: blind ? "answer" : arm },
    !blind && element("h4", {}, `${arm}: `, outcomeOf(said)),
    said.reasoning && element("details", { className: "note" }, element("summary", {}, `Trace${state}`), element("div", { className: "text" }, said.reasoning)),
    element("div", { className: "text" }, said.answer || "(no answer)"),
    said.cut_off && element("div", { className: "note" }, "(cut off)"),
    !blind && (judged.length || said.error) && element("div", { className: "note" }, `Judge: ${[...judged, said.error].filter(Boolean).join(", ")}`),
    marksFor({ key: said.key, number, arm, blind }, questions));
}
