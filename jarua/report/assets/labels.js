// Reviewer labels, as {source_id, target_id, verdict, audit}. Each label has a separate localStorage key,
// so concurrent tabs do not overwrite each other's labels for other pairs.
const STORAGE_PREFIX = `jarua-review-${data.key}`;
const labels = new Map();
let isStorageAvailable = true;

const getStorageKey = (pair) => `${STORAGE_PREFIX} ${JSON.stringify([pair.source_id, pair.target_id])}`;

function tryStorage(action) {
  try {
    if (isStorageAvailable) action();
  } catch {
    isStorageAvailable = false; // localStorage is blocked or over quota; labels are then kept in memory only
  }
}

function loadLabels() {
  tryStorage(() => {
    // Migrate the format of release 0.1.0, which stored all labels in one array under STORAGE_PREFIX.
    for (const label of JSON.parse(localStorage.getItem(STORAGE_PREFIX) ?? "[]"))
      localStorage.setItem(getStorageKey(label), JSON.stringify(label));
    localStorage.removeItem(STORAGE_PREFIX);
    labels.clear();
    for (const key of Object.keys(localStorage).sort()) {
      if (key.startsWith(`${STORAGE_PREFIX} `)) labels.set(key, JSON.parse(localStorage.getItem(key)));
    }
  });
}

const getLabel = (pair) => labels.get(getStorageKey(pair));
const hasOneCommonAccount = (left, right) =>
  PAIR_ENDS.filter((end) => left[`${end}_id`] === right[`${end}_id`]).length === 1;
// Multi-network runs (`data.pooled`) have no one-to-one constraint, so their labels never conflict.
const findConflictingLabel = (pair) =>
  !data.pooled && [...labels.values()].find((label) => label.verdict === "same" && hasOneCommonAccount(label, pair));

// Stores the label of `pair`, or deletes it if `verdict` is empty. `auditName` identifies the label's audit, if any.
// Returns false, and stores nothing, if a "same" verdict would violate the one-to-one constraint.
function setLabel(pair, verdict, auditName) {
  loadLabels();
  if (verdict === "same" && findConflictingLabel(pair)) return false;
  const key = getStorageKey(pair),
    label = { source_id: pair.source_id, target_id: pair.target_id, verdict, audit: auditName };
  if (verdict) labels.set(key, label);
  else labels.delete(key);
  tryStorage(() => (verdict ? localStorage.setItem(key, JSON.stringify(label)) : localStorage.removeItem(key)));
  return true;
}

// Escapes formulas as jarua/storage/csv_escape.py does. Its \s matches ASCII only, hence the explicit character class.
const escapeCsvCell = (value) =>
  `"${value.replace(/^(?='*(?:[\t\r]|[\t\n\f\r ]*[=+\-@]))/, "'").replaceAll('"', '""')}"`;

// The CSV also includes the run's input labels (`data.verdicts`), so it can replace the previous label file.
function downloadLabels() {
  loadLabels();
  const rows = [...data.verdicts.filter((label) => !getLabel(label)), ...labels.values()]
    .map((label) => `${escapeCsvCell(label.source_id)},${escapeCsvCell(label.target_id)},${label.verdict},${
      escapeCsvCell(label.audit ?? "")
    }\r\n`);
  const csvBlob = new Blob(["source_id,target_id,verdict,audit\r\n", ...rows], { type: "text/csv" });
  html("a", { href: URL.createObjectURL(csvBlob), download: `review-${data.key}.csv` }).click();
}
