// Connects the page's controls to the state, and draws the view.
(() => {
  const { byId, element } = dom;
  const PER_PAGE = 10;
  const FILTERS = ["suite", "category", "slice", "outcome", "reason", "reviewed", "worse", "search"];
  let latest = 0;
  const countOf = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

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
    const { queue } = state.view();
    const rows = { sample: data.sample, unlabelled: data.unlabelled }[queue] ?? [];
    const isDone = ({ entry, blindArm, onlyArm }) => blindArm ? progress.isInSample(entry.ids[blindArm]) : progress.isFinished(entry.ids[onlyArm], entry.form);
    const whose = queue === "sample" ? "the sample's " : "";
    byId("progress").hidden = !rows.length;
    byId("progress").textContent = `You and earlier reviews have labelled ${rows.filter(isDone).length} of ${whose}${countOf(rows.length, "answer")}.`;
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
    byId("count").textContent = `${rows.length} of ${countOf(data.entries.length, "item")}; page ${page} of ${last}.${lacking}`;
    for (const [id, target] of [["previous", page - 1], ["next", page + 1]]) {
      Object.assign(byId(id), { disabled: target < 1 || target > last, onclick: () => state.go({ ...view, page: target }) });
    }
    if (scroll) {
      byId("items").scrollIntoView();
      shown[0]?.focus({ preventScroll: true });
    }
  }

  // The browser would not follow a link to the view that is open already, nor any link in a frame with no address.
  function followLink(event) {
    const link = event.target.closest("a[href^='#']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return; // With a key, it opens a tab or a window.
    event.preventDefault();
    state.go(link.getAttribute("href").slice(1));
  }

  offer("suite", data.suites);
  offer("category", data.entries.map(({ category }) => category).sort());
  offer("slice", data.entries.flatMap(({ slices }) => slices).sort());
  offer("reason", data.entries.flatMap(({ reasons }) => reasons).filter(Boolean).sort());
  offer("worse", data.arms.filter((arm) => arm === "base" || arm === "champion"));
  const controls = ["queue", ...FILTERS];
  for (const name of controls) {
    byId(name).oninput = () => state.go(controls.map((each) => [each, byId(each).value]).filter(([, value]) => value), { scroll: false });
  }
  byId("clear").onclick = () => state.go({});
  byId("harm").onchange = () => draw({ keepPlace: true });
  byId("skip").onclick = () => draw({ scroll: true });
  byId("download").onclick = download.save;
  document.addEventListener("click", followLink);
  state.on("view", draw);
  state.on("labels", drawLabels);
  keyboard.listen();
  draw({ scroll: Object.keys(state.view()).length > 0 });
})();
