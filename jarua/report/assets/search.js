// Account search by id or name. Sampled pairs have a full explanation, and all their profile fields are searchable.
const MAX_RESULTS = 50;
const normalizeText = (value) => value.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const splitWords = (value) => value.split(/[^\p{L}\p{N}]+/u).filter(Boolean);

async function loadSearchIndex() {
  if (!data.index) return [];
  const bytes = Uint8Array.from(atob(data.index), (character) => character.charCodeAt(0));
  const rows = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  return rows.map(([id, names, otherIndex, probability, status], accountIndex) => {
    const [queryEnd, otherEnd] = accountIndex < data.sources ? PAIR_ENDS : PAIR_ENDS.toReversed(),
      [otherId, otherNames] = rows[otherIndex] ?? [null, []];
    const pair = {
      [`${queryEnd}_id`]: id, [`${queryEnd}_label`]: names[0],
      [`${otherEnd}_id`]: otherId, [`${otherEnd}_label`]: otherNames[0],
      probability, status, reason: otherIndex === null ? data.no_candidates : data.reasons[status],
      asked: data.pooled ? id : `${queryEnd}:${id}`,
    };
    return { pair, fields: [["id", id], ...names.map((name) => ["name", name])] };
  });
}

// Returns whether `left` and `right` differ by at most one insertion, deletion, substitution or adjacent transposition.
// Both must have at least 4 characters.
function isTypo(left, right) {
  if (Math.min(left.length, right.length) < 4 || Math.abs(left.length - right.length) > 1) return false;
  let index = 0;
  while (index < left.length && left[index] === right[index]) index++;
  const suffixMatches = [[1, 1], [1, 0], [0, 1]]
    .map(([leftOffset, rightOffset]) => left.slice(index + leftOffset) === right.slice(index + rightOffset));
  return suffixMatches.includes(true) || left.slice(index) === right[index + 1] + right[index] + right.slice(index + 2);
}

// Returns 1 for an exact match of the full value, 2 for exact words, 3 for prefixes (or non-ASCII substrings),
// 4 for a match with typos, and 0 for no match.
function rankMatch(query, terms, value) {
  if (value.whole === query) return 1;
  const matchesAllTerms = (predicate) =>
    terms.length && terms.every((term) => value.words.some((word) => predicate(term, word)));
  if (matchesAllTerms((term, word) => word === term)) return 2;
  if (matchesAllTerms((term, word) =>
    word.startsWith(term) || (/\P{ASCII}/u.test(term) && word.includes(term)))) return 3;
  return matchesAllTerms((term, word) => word === term || isTypo(term, word)) ? 4 : 0;
}

async function startSearch() {
  const getPairIds = (pair) => PAIR_ENDS.map((end) => pair[`${end}_id`]);
  const getPairKey = (pair) => JSON.stringify(data.pooled ? getPairIds(pair).sort() : getPairIds(pair));
  const explainedPairs = new Map([...data.review, ...data.sample].map((pair) => [getPairKey(pair), pair]));
  const sampleEntries = data.sample.map((pair) => ({
    pair,
    fields: PAIR_ENDS.flatMap((end) => [["id", pair[`${end}_id`]], ["name", pair[`${end}_label`]],
      ...pair.profiles.map((row) => [row.name, row[end], true])]).filter(([, value]) => value),
  }));
  const entries = [...sampleEntries, ...(await loadSearchIndex())];
  for (const entry of entries) {
    entry.values = entry.fields.map(([name, value, isProfileField]) => (
      { name, value, isOther: isProfileField, whole: normalizeText(value), words: splitWords(normalizeText(value)) }
    ));
  }

  // Sort order: id and name matches, then other profile fields, then id and name matches with a typo.
  function findHits(query) {
    const terms = splitWords(query), hits = [];
    for (const { pair, values } of entries) {
      for (const value of values) {
        const rank = rankMatch(query, terms, value);
        if (rank && !(value.isOther && rank === 4))
          hits.push({ pair, value, rank: value.isOther ? 3 + rank / 4 : rank });
      }
    }
    const bestHitByPair = new Map();
    for (const hit of hits.sort((left, right) => left.rank - right.rank)) {
      if (!bestHitByPair.has(getPairKey(hit.pair)) && (hit.rank < 4 || hits[0].rank > 3))
        bestHitByPair.set(getPairKey(hit.pair), hit);
    }
    return [...bestHitByPair.values()];
  }

  function selectPair(button, pair) {
    for (const listButton of $("pair-list").children) listButton.setAttribute("aria-current", listButton === button);
    const explainedPair = explainedPairs.get(getPairKey(pair));
    $("pair-detail").replaceChildren(explainedPair ? renderPair(explainedPair) : renderPairSummary(pair));
  }

  function renderHit({ pair, value, rank }) {
    const probabilityText = pair.status === "anchor" ? "given" : formatPercent(pair.probability);
    const button = html("button", {},
      createIsolatedText(getDisplayName(pair, "source"), "source"), html("b", {}, probabilityText),
      createIsolatedText(getDisplayName(pair, "target"), "target"), html("small", {}, data.headings[pair.status]),
      value && html("small", { class: "matched" },
        rank === 4 && "nearly ", createIsolatedText(value.name), ": ", createIsolatedText(value.value)));
    button.addEventListener("click", () => selectPair(button, pair));
    return button;
  }

  function renderSearchResults() {
    const query = normalizeText($("search").value.trim()), hits = query ? findHits(query) : sampleEntries;
    $("pair-list").replaceChildren(...hits.slice(0, query ? MAX_RESULTS : undefined).map(renderHit));
    $("search-count").textContent =
      query ? `${formatCount(hits.length)} found` : `A random sample of ${hits.length} pairs`;
    if (hits.length) return selectPair($("pair-list").firstChild, hits[0].pair);
    $("pair-detail").replaceChildren(html("p", {}, !query ? "The run has no pairs to show."
      : data.index ? "No account has an id or a name like that."
      : ["No pair of the sample holds that. To look among all accounts, run ",
        renderExplainCommand($("search").value.trim())]));
  }

  $("search").addEventListener("input", renderSearchResults);
  renderSearchResults();
}

startSearch();
