// Renders the explanation of one pair, for both the search results and the review dialog.
const PAIR_ENDS = ["source", "target"];
const MAX_OTHER_NEIGHBOURS = 7;

function renderPair(pair) {
  const panels = [pair.contributions.length && renderContributions(pair), renderNeighbours(pair)];
  return html("div", { class: "pair" },
    renderOutcome(pair), renderProfiles(pair, pair.profiles), html("div", { class: "halves" }, panels),
    pair.rivals.length && renderCompetitors(pair));
}

// Audit view: omits the run's status, probability, contributions and competitors.
function renderAuditPair(pair) {
  return html("div", { class: "pair" },
    renderProfiles(pair, pair.profiles), html("div", { class: "halves" }, renderNeighbours(pair)));
}

// Fallback view for a pair whose explanation is not embedded in the page.
function renderPairSummary(pair) {
  const nameRow = { name: "name", source: pair.source_label, target: pair.target_label };
  return html("div", { class: "pair" },
    renderOutcome(pair), renderProfiles(pair, nameRow.source || nameRow.target ? [nameRow] : []),
    html("p", { class: "aside" }, "For the evidence, run ", renderExplainCommand(pair.asked)));
}

function renderExplainCommand(accountQuery) {
  const quoteShellWord = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  return html("code", {}, `jarua explain ${quoteShellWord(data.folder)} -- ${quoteShellWord(accountQuery)}`);
}

function renderOutcome(pair) {
  return html("div", {},
    html("span", { class: `badge ${pair.status}` }, data.headings[pair.status]),
    pair.probability !== null && pair.status !== "anchor"
      && html("b", {}, `Probability ${formatPercent(pair.probability)}`),
    html("p", { class: "aside" }, pair.reason),
    data.pooled && pair.accounts?.length > 1
      && html("p", { class: "aside accounts" }, `Person ${pair.person_id} holds `,
        createIsolatedText(pair.accounts.join(", "))));
}

function renderProfiles(pair, rows) {
  const idRow = { name: "id", source: pair.source_id, target: pair.target_id };
  return html("table", { class: "profiles" },
    html("tr", {}, html("th", {}), html("th", { class: "source" }, data.pooled ? "One account" : "Source"),
      html("th", { class: "target" }, data.pooled ? "The other" : "Target")),
    [idRow, ...rows].map((row) =>
      html("tr", {}, html("th", {}, createIsolatedText(row.name)),
        PAIR_ENDS.map((end) => html("td", {}, createIsolatedText(row[end]))))));
}

function renderContributions({ base: baseLogOdds, contributions, log_odds: logOdds, adjustments, probability }) {
  const values = contributions.map((group) => group.contribution);
  const min = Math.min(0, ...values), range = Math.max(0, ...values) - min || 1;
  const renderBar = (value) => html("div", {
    class: value < 0 ? "bar against" : "bar",
    style: `margin-left: ${(100 * (Math.min(value, 0) - min)) / range}%; width: ${(100 * Math.abs(value)) / range}%`,
  });
  const renderRow = (tag, className, name, middleCell, value) =>
    html(tag, { class: `share ${className}` },
      html("span", {}, createIsolatedText(name)), html("span", {}, middleCell), html("span", {}, formatSigned(value)));
  const formatValue = ({ value }) => (value === null ? "missing" : String(Number(value.toPrecision(3))));
  return html("div", {},
    html("h3", {}, "Evidence ", html("small", {}, "click a row for its measures")),
    html("p", { class: "aside" }, data.legend),
    renderRow("div", "", "an ordinary candidate", "", baseLogOdds),
    contributions.map((group) => html("details", {},
      renderRow("summary", "", group.group, renderBar(group.contribution), group.contribution),
      Object.hasOwn(data.groups, group.group) && html("p", { class: "aside" }, data.groups[group.group]),
      html("div", { class: "share" }, ["measure", "its value", "adds"].map((heading) => html("i", {}, heading))),
      group.measures.map((feature) => renderRow("div", "", feature.name, formatValue(feature), feature.contribution)))),
    renderRow("div", "total", "the evidence alone", "", logOdds),
    adjustments.map(({ name, contribution }) => renderRow("div", "", name, "", contribution)),
    renderRow("div", "total", "in all", `a probability of ${formatPercent(probability)}`,
      adjustments.reduce((sum, adjustment) => sum + adjustment.contribution, logOdds)));
}

// Draws the two accounts, example common neighbours between them, and up to MAX_OTHER_NEIGHBOURS others per account.
function renderNeighbours({ friends: neighbours }) {
  if (!neighbours.source.friends && !neighbours.target.friends) return null;
  const height = 190, centreY = height / 2, centreX = { source: 70, target: 270 }, edgeElements = [], nodeElements = [];
  const addEdge = (end, x, y, className) =>
    edgeElements.push(svg("line", { x1: centreX[end], y1: centreY, x2: x, y2: y, class: className }));
  neighbours.examples.forEach((neighbour, index) => {
    const y = centreY + (index - (neighbours.examples.length - 1) / 2) * 30;
    const characters = [...getDisplayName(neighbour, "source")];
    addEdge("source", 125, y, "common");
    addEdge("target", 215, y, "common");
    edgeElements.push(svg("line", { x1: 125, y1: y, x2: 215, y2: y, class: "common", "stroke-dasharray": "2 3" }));
    nodeElements.push(svg("g", {},
      svg("title", {}, `${neighbour.source_id} = ${neighbour.target_id}`),
      [125, 215].map((cx) => svg("circle", { cx, cy: y, r: 4, class: "common" })),
      svg("text", { x: 170, y: y - 5 },
        characters.length > 16 ? `${characters.slice(0, 15).join("")}…` : characters.join(""))));
  });
  for (const end of PAIR_ENDS) {
    const otherCount = neighbours[end].friends - neighbours.in_common,
      drawnCount = Math.min(otherCount, MAX_OTHER_NEIGHBOURS);
    const matchedCount = Math.round((drawnCount * (neighbours[end].matched - neighbours.in_common)) / otherCount);
    for (let index = 0; index < drawnCount; index++) {
      const angle = (index - (drawnCount - 1) / 2) * 0.42;
      const x = centreX[end] + (end === "source" ? -60 : 60) * Math.cos(angle), y = centreY + 70 * Math.sin(angle);
      addEdge(end, x, y, "");
      nodeElements.push(svg("circle", { cx: x, cy: y, r: 4, class: index < matchedCount ? end : `${end} unmatched` }));
    }
    nodeElements.push(svg("circle", { cx: centreX[end], cy: centreY, r: 11, class: end }));
  }
  const title =
    `${formatCount(neighbours.in_common)} matched ${neighbours.in_common === 1 ? "friend" : "friends"} in common`;
  return html("div", {},
    html("h3", {}, title),
    svg("svg", { class: "circles", viewBox: `0 0 340 ${height}`, role: "img", "aria-label": title },
      edgeElements, nodeElements),
    html("p", { class: "aside" },
      `Out of ${formatCount(neighbours.source.friends)} friends in the source and ${
        formatCount(neighbours.target.friends)
      } in the target. `,
      "Outer dots stand for the others: filled if matched but not shared, hollow if unmatched."));
}

function renderCompetitors(pair) {
  const renderRow = (tag, ...values) => html("tr", {}, values.map((value) => html(tag, {}, value)));
  const renderAccount = (competitor, end) =>
    html("span", { title: competitor[`${end}_id`] }, createIsolatedText(getDisplayName(competitor, end), end));
  return html("div", {},
    html("h3", {}, "Closest rivals ",
      pair.score !== null && html("small", {}, `this pair scores ${formatSigned(pair.score)}`)),
    html("table", { class: "rivals" },
      renderRow("th", "Source", "Target", "Score", "Probability"),
      pair.rivals.map((competitor) => renderRow("td",
        ...PAIR_ENDS.map((end) => renderAccount(competitor, end)), formatSigned(competitor.score),
        formatPercent(competitor.probability) + (competitor.matched ? ", matched" : "")))));
}
