// Connects the page's controls to the state, and draws the view.
(() => {
  const { byId, element } = dom;
  const PER_PAGE = 10;
  const FILTERS = ["suite", "category", "outcome", "worse", "search"];
  let latest = 0;

  function offer(id, values) {
    const offered = new Set([...byId(id).options].map(({ value }) => value));
    byId(id).append(...[...new Set(values)].filter((value) => !offered.has(value)).map((value) => element("option", { value }, value)));
  }

  // Every filter that the address holds is shown, even one whose value this report does not have.
  function drawFilters(view, scroll) {
    const isSample = view.queue === "sample";
    byId("queue").value = view.queue ?? "";
    for (const name of FILTERS) {
      const value = isSample ? "" : view[name] ?? "";
      if (name !== "search") offer(name, [value]);
      if (byId(name) !== document.activeElement || scroll) byId(name).value = value;
      byId(name).disabled = isSample;
    }
    Object.assign(byId("item"), { hidden: isSample || !view.item, textContent: `Only the item ${view.item}` });
    byId("clear").hidden = isSample || !["item", ...FILTERS].some((name) => view[name]);
  }

  function drawLabels() {
    const count = state.labels().length;
    Object.assign(byId("download"), { textContent: `Download labels (${count})`, disabled: !count });
    byId("unsaved").hidden = state.isStored();
    const done = data.sample.filter(({ entry, blindArm }) => state.answered(entry.ids[blindArm]).includes("refused")).length;
    byId("progress").hidden = state.view().queue !== "sample";
    byId("progress").textContent = `You and earlier reviews have labelled ${done} of the sample's ${data.sample.length} answers.`;
  }

  async function draw({ scroll = false, keepPlace = false }) {
    const turn = ++latest;
    const view = state.view();
    drawFilters(view, scroll);
    drawLabels();
    if (view.search) byId("count").textContent = "Searching...";
    const { rows, unread } = await listing.of(view);
    const last = Math.max(Math.ceil(rows.length / PER_PAGE), 1);
    const page = Math.min(Math.max(parseInt(view.page) || 1, 1), last);
    const shown = await Promise.all(rows.slice((page - 1) * PER_PAGE, page * PER_PAGE).map((row) => cards.make(row, byId("harm").checked)));
    if (turn !== latest) return;
    keyboard.replaceCards(shown, keepPlace);
    const lacking = unread ? ` ${unread} could not be searched without the folder report-files.` : "";
    byId("count").textContent = `${rows.length} of ${data.entries.length} items; page ${page} of ${last}.${lacking}`;
    for (const [id, target] of [["previous", page - 1], ["next", page + 1]]) {
      Object.assign(byId(id), { disabled: target < 1 || target > last, onclick: () => state.go({ ...view, page: target }) });
    }
    if (scroll) {
      byId("items").scrollIntoView();
      shown[0]?.focus({ preventScroll: true });
    }
  }

  offer("suite", data.suites);
  offer("category", data.entries.map(({ category }) => category).sort());
  offer("worse", data.arms.filter((arm) => arm === "base" || arm === "champion"));
  const controls = ["queue", ...FILTERS];
  for (const name of controls) {
    byId(name).oninput = () => state.go(controls.map((each) => [each, byId(each).value]).filter(([, value]) => value), { scroll: false });
  }
  byId("clear").onclick = () => state.go({});
  byId("harm").onchange = () => draw({ keepPlace: true });
  byId("skip").onclick = () => draw({ scroll: true });
  byId("download").onclick = download.save;
  state.on("view", draw);
  state.on("labels", drawLabels);
  keyboard.listen();
  draw({ scroll: Object.keys(state.view()).length > 0 });
})();
