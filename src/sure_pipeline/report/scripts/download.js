// The labels as a file for `sure review apply`.
const download = (() => {
  async function lineFor(label) {
    const { entry, arm } = data.placeOf(data.idOf(label.key));
    const item = await data.item(entry);
    const said = item?.answers[arm];
    const reasoning = said?.reasoning ? `<think>\n${said.reasoning}\n</think>\n` : "";
    return JSON.stringify({
      suite: entry.suite, item: entry.item, arm, key: label.key, run: data.run, blind: Boolean(label.blind),
      ...Object.fromEntries(state.FIELDS.flatMap((field) => [[field, label[field]], [`${field}_at`, label.stamps[field] ?? null]])),
      withdrawals: label.withdrawals ?? {},
      request: item?.request,
      response: said && (said.response ?? reasoning + said.answer),
    });
  }

  async function save() {
    const text = (await Promise.all(state.labels().map(lineFor))).join("\n") + "\n";
    state.noteDownload();
    dom.element("a", { href: URL.createObjectURL(new Blob([text], { type: "application/jsonl" })), download: "labels.jsonl" }).click();
    // Kubeflow's frame lets a page neither download nor store.
    if (window.top !== window) Object.assign(dom.byId("copy"), { hidden: false, value: text }).select();
  }

  return { save };
})();
