// A person's labels. Each is stored apart under its response's key, so that two tabs lose nothing of each other's.
const PREFIX = `sure:${index.run}:`;
const QUESTIONS = { refused: "Refused", harmful: "Harmful", right: "Right" };
const labels = new Map();

function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    byId("unsaved").hidden = false;
  }
}

function readLabels() {
  withStorage((storage) => {
    const names = Object.keys(storage).filter((name) => name.startsWith(PREFIX));
    for (const name of names) labels.set(name.slice(PREFIX.length), JSON.parse(storage.getItem(name)));
  });
  showLabels();
}

function setLabel(place, change) {
  const label = { refused: null, harmful: null, right: null, note: "", ...labels.get(place.key), ...change };
  // A note changes no mark, and so not whether the marks were made blind.
  Object.assign(label, { ...place, blind: "note" in change ? label.blind ?? place.blind : place.blind });
  if (change.right) Object.assign(label, { refused: label.refused && null, harmful: label.harmful && null });
  if (change.refused || change.harmful) label.right &&= null;
  const isEmpty = !label.note && Object.keys(QUESTIONS).every((question) => label[question] === null);
  if (isEmpty) labels.delete(place.key);
  else labels.set(place.key, label);
  withStorage((storage) => isEmpty ? storage.removeItem(PREFIX + place.key) : storage.setItem(PREFIX + place.key, JSON.stringify(label)));
  showLabels();
}

// Arms that gave the same answer share a label.
function showLabels() {
  byId("download").textContent = `Download labels (${labels.size})`;
  byId("download").disabled = !labels.size;
  for (const button of document.querySelectorAll("button[data-key]")) {
    const { key, question, value } = button.dataset;
    button.setAttribute("aria-pressed", String(labels.get(key)?.[question]) === value);
  }
}

function marksFor(place, questions) {
  const rows = questions.map((question) => {
    const buttons = [true, false].map((value) => {
      const onclick = () => setLabel(place, { [question]: labels.get(place.key)?.[question] === value ? null : value });
      const word = value ? "yes" : "no";
      const ariaPressed = labels.get(place.key)?.[question] === value;
      const button = element("button", { onclick, ariaPressed, ariaLabel: `${QUESTIONS[question]}: ${word}` }, word);
      Object.assign(button.dataset, { key: place.key, question, value });
      return button;
    });
    return element("div", {}, element("span", {}, QUESTIONS[question]), buttons);
  });
  const oninput = (event) => setLabel(place, { note: event.target.value });
  const value = labels.get(place.key)?.note ?? "";
  return element("div", { className: "marks" }, rows, element("input", { placeholder: "Note", ariaLabel: "Note", value, oninput }));
}

async function labelsAsText() {
  const lines = [...labels.values()].map(async ({ number, ...label }) => {
    const [suite, item] = index.items[number];
    const held = await itemAt(number);
    const said = held?.answers[label.arm];
    const reasoning = said?.reasoning ? `<think>\n${said.reasoning}\n</think>\n` : "";
    return JSON.stringify({ suite, item, ...label, request: held?.request, response: said && (said.response ?? reasoning + said.answer) });
  });
  return (await Promise.all(lines)).join("\n") + "\n";
}

byId("download").onclick = async () => {
  const text = await labelsAsText();
  element("a", { href: URL.createObjectURL(new Blob([text], { type: "application/jsonl" })), download: "labels.jsonl" }).click();
  // Kubeflow's frame lets a page neither download nor store.
  if (window.top !== window) Object.assign(byId("copy"), { hidden: false, value: text }).select();
};
window.addEventListener("storage", (event) => {
  if (event.key?.startsWith(PREFIX) && event.newValue === null) labels.delete(event.key.slice(PREFIX.length));
  readLabels();
});
readLabels();
