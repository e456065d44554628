// What the gate wrote: the index, and the parts that hold the items, within this page or in the folder beside it.
const data = (() => {
  const OUTCOMES = { o: "ok", f: "fail", u: "unknown" };
  const index = JSON.parse(dom.byId("index").textContent);
  const parts = new Map();
  const awaited = new Map();
  window.deliver = (name, value) => awaited.get(name)(value);

  // One entry for each item. `outcomes` are those after any review, and `ids` name the responses. Both are by arm.
  const entries = index.items.map(([suite, item, category, outcomes, ids, form, slices, reasons], number) => ({
    number, suite, item, category, slices, reasons,
    form: index.forms[form],
    kind: index.kinds[suite],
    outcomes: Object.fromEntries(index.arms.map((arm, at) => [arm, OUTCOMES[outcomes[at]]])),
    ids: Object.fromEntries(index.arms.map((arm, at) => [arm, ids[at]])),
  }));
  const places = new Map(entries.flatMap((entry) => index.arms.map((arm) => [entry.ids[arm], { entry, arm }])));

  // Null for a part that cannot be had, as where only the page was copied.
  function part(name) {
    if (!parts.has(name)) {
      parts.set(name, new Promise((resolve) => {
        const within = dom.byId(`part-${name}`);
        if (within) return resolve(JSON.parse(within.textContent));
        awaited.set(name, resolve);
        document.head.append(dom.element("script", { src: `report-files/${name}.js`, onerror: () => resolve(null) }));
      }));
    }
    return parts.get(name);
  }

  return {
    entries,
    run: index.run,
    arms: index.arms,
    suites: Object.keys(index.kinds),
    sample: index.sample.map(([number, blindArm]) => ({ entry: entries[number], blindArm })),
    doubts: index.doubts.map(([number, signs]) => ({ entry: entries[number], signs })),
    unlabelled: index.unlabelled.map(([number, onlyArm]) => ({ entry: entries[number], onlyArm })),
    idOf: (key) => key.slice(0, index.idLength),
    placeOf: (id) => places.get(id),
    sampleForm: index.forms.harmful,
    // Whose label stands on an answer, and against whom, if it changed the outcome or is disputed.
    reviewersOf: (entry, arm) => index.reviewers[`${entry.number} ${arm}`],
    appliedTo: (id) => index.applied[id] ?? [],
    item: async ({ number }) => (await part(`text-${Math.floor(number / index.perPart)}`))?.[number % index.perPart],
    image: async (home, name) => (await part(`images-${home}`))?.[name],
  };
})();
