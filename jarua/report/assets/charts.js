const bodyStyle = getComputedStyle(document.body);
const getColour = (name) => bodyStyle.getPropertyValue(`--${name}`);

function renderChart(id, traces, { xaxis, yaxis, ...layout }) {
  const axisDefaults = { fixedrange: true, automargin: true, gridcolor: "#edf0f3", zerolinecolor: getColour("line") };
  const fullLayout = {
    font: { family: bodyStyle.fontFamily, color: getColour("soft") },
    margin: { t: 8, r: 16, b: 8, l: 8 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    xaxis: { ...axisDefaults, ...xaxis },
    yaxis: { ...axisDefaults, ticklabelstandoff: 6, ...yaxis },
    ...layout,
  };
  Plotly.react(id, traces, fullLayout, { displayModeBar: false, responsive: true });
}

function renderThreshold() {
  const metrics = data.cuts[$("cut").value];
  $("cut-value").textContent = formatPercent(metrics.threshold);
  $("cut").setAttribute("aria-valuetext", formatPercent(metrics.threshold));
  $("cut-found").textContent = formatCount(metrics.found);
  $("cut-wrong").textContent = formatCount(metrics.found * (1 - metrics.precision));
  $("cut-precision").textContent = formatPercentFloor(metrics.precision);
  $("cut-recall").textContent = metrics.recall === null ? "not known" : formatPercentFloor(metrics.recall);
  const renderSetting = (name, value) => html("code", {}, `--set output.${name}=${value}`);
  const precision = Math.min(0.999, roundDown(metrics.precision));
  const advice = [
    "To apply it, run the job again with ", renderSetting("min_probability", metrics.threshold),
    " and no target precision",
    ...(precision
      ? [", or with ", renderSetting("target_precision", precision), ", which keeps this precision as the data changes"]
      : []),
    ". Nothing is retrained.",
  ];
  $("cut-advice").replaceChildren(...(metrics.threshold === data.threshold ? ["This run's threshold."] : advice));

  const thresholds = data.cuts.map((row) => row.threshold);
  const createLineTrace = (name, field, colourName) => (
    { name, x: thresholds, y: data.cuts.map((row) => row[field]), mode: "lines",
      line: { color: getColour(colourName), width: 2.5 } }
  );
  const lineStyle = { color: getColour("ink"), width: 1, dash: "dot" };
  const traces = [
    createLineTrace("Right (precision)", "precision", "for"),
    createLineTrace("Found (recall)", "recall", "source"),
  ];
  renderChart("cut-chart", traces.filter(({ y }) => y.some((value) => value !== null)), {
    xaxis: { title: { text: "Threshold" }, tickformat: ".0%", range: [0, 1] },
    yaxis: { tickformat: ".0%", range: [0, 1.03] },
    hovermode: "x unified",
    shapes: [
      { type: "line", x0: metrics.threshold, x1: metrics.threshold, yref: "paper", y0: 0, y1: 1, line: lineStyle },
    ],
  });
}

function renderContributionChart() {
  // Plotly parses HTML tags in labels, and a feature group's name can be a user-supplied column name.
  const escapeHtml = (label) => html("span", {}, label).innerHTML;
  const groupLabels = data.evidence.map((row) => escapeHtml(row.group));
  const createBarTrace = (direction) => ({
    name: `Spoke ${direction}`, y: groupLabels, x: data.evidence.map((row) => row[direction]),
    type: "bar", orientation: "h",
    marker: { color: getColour(direction) }, hovertemplate: "%{x:+.2f}",
  });
  $("evidence-chart").style.height = `${5 + 1.7 * groupLabels.length}rem`;
  renderChart("evidence-chart", [createBarTrace("for"), createBarTrace("against")], {
    barmode: "relative",
    bargap: 0.35,
    xaxis: { title: { text: "Points of log-odds" } },
    yaxis: { type: "category", autorange: "reversed" },
  });
}

function renderRoundChart(id, field, yaxis) {
  const isPerPass = data.method === "matcher";
  let passCount = 0;
  const rounds = isPerPass ? data.rounds : [data.rounds.flat()];
  const traces = rounds.map((passes, roundIndex) => (
    { name: `Round ${roundIndex + 1}`, x: passes.map(() => ++passCount), y: passes.map((pass) => pass[field]),
      mode: "lines+markers" }
  ));
  renderChart(id, traces, {
    colorway: ["for", "source", "target", "against"].map(getColour),
    xaxis: { title: { text: isPerPass ? "Pass" : "Round" }, dtick: Math.ceil(passCount / 10) },
    yaxis: { rangemode: "tozero", ...yaxis },
  });
}

if ($("cut")) {
  $("cut").value = data.cuts.findIndex((metrics) => metrics.threshold === data.threshold);
  $("cut").addEventListener("input", renderThreshold);
  renderThreshold();
}
if ($("evidence-chart")) renderContributionChart();
if ($("hits-chart")) {
  renderRoundChart("hits-chart", "hidden_hits", {
    tickformat: data.method === "matcher" ? ".0%" : ".1f",
    range: [0, 1.05],
  });
  renderRoundChart("pairs-chart", "pairs", { tickformat: "," });
}
