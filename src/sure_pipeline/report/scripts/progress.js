// How far the labelling of an answer has come. What a label needs is looked up in the gate's own tables.
const progress = (() => {
  const letter = (value) => value === true ? "y" : value === false ? "n" : "-";
  // The questions that this browser's draft has yet to answer.
  const missing = (id, form) => form.missing[state.QUESTIONS.map((question) => letter(state.label(id)?.[question])).join("")];
  const isDrafted = (id) => state.QUESTIONS.some((question) => letter(state.label(id)?.[question]) !== "-");

  return {
    missing,
    isDrafted,
    isStarted: (id) => isDrafted(id) || data.appliedTo(id).some(({ findings }) => Object.keys(findings).length),
    isFinished: (id, form) => !missing(id, form).length || data.appliedTo(id).some((label) => label.isFinished),
    isInSample: (id) => (state.label(id)?.blind && !missing(id, data.sampleForm).length) || data.appliedTo(id).some((label) => label.isInSample),
  };
})();
