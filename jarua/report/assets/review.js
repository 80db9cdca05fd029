// The review and audit dialog, which shows one pair at a time. It is full-screen, so a keyboard shortcut cannot
// label a pair that is not visible.
const DOUBLE_TAP_MS = 500;

function initializeReviewDialog() {
  const dialog = $("judging"), body = $("judging-body"),
    verdictButtons = [...dialog.querySelectorAll("[data-verdict]")];
  // An audit needs a new label for each pair: labels from outside it, including conflicting ones, do not count.
  const getSessionLabel = (pair) =>
    (!activeAuditName || getLabel(pair)?.audit === activeAuditName ? getLabel(pair) : undefined);
  const needsLabel = (pair) => !getSessionLabel(pair) && (Boolean(activeAuditName) || !findConflictingLabel(pair));
  const renderPairTitle = (pair) => [
    createIsolatedText(getDisplayName(pair, "source"), "source"), " and ",
    createIsolatedText(getDisplayName(pair, "target"), "target"),
  ];
  let pairs = [], activeAuditName, pairIndex = 0, isListView = false, undoStack = [], lastClickTime = -Infinity;

  function openDialog(sessionPairs, auditName) {
    loadLabels();
    [pairs, activeAuditName, undoStack] = [sessionPairs, auditName, []];
    dialog.showModal();
    navigateTo(Math.max(0, pairs.findIndex(needsLabel)));
  }

  function navigateTo(targetIndex, showList = false) {
    [pairIndex, isListView] = [Math.min(pairs.length - 1, Math.max(0, targetIndex)), showList];
    body.replaceChildren(
      isListView ? renderList() : (activeAuditName ? renderAuditPair : renderPair)(pairs[pairIndex])
    );
    body.scrollTop = 0;
    body.focus(); // otherwise Space would activate the last clicked button again
    renderState();
  }

  function renderList() {
    return html("div", { class: "list" }, pairs.map((pair, index) => {
      const button = html("button", {},
        html("span", {}, `${index + 1}. `, renderPairTitle(pair)), html("b", {}, getSessionLabel(pair)?.verdict));
      button.addEventListener("click", () => navigateTo(index));
      return button;
    }));
  }

  function renderState() {
    const pair = pairs[pairIndex], conflictingLabel = findConflictingLabel(pair), lastEdit = undoStack.at(-1);
    $("judging-place").textContent = `${pairIndex + 1} of ${pairs.length}`;
    for (const button of verdictButtons) {
      button.setAttribute("aria-pressed", !isListView && button.dataset.verdict === getSessionLabel(pair)?.verdict);
      button.disabled = isListView || (button.dataset.verdict === "same" && Boolean(conflictingLabel));
    }
    $("undo").disabled = !lastEdit;
    $("save").disabled = !labels.size;
    $("judging-status").replaceChildren(html("span", {},
      lastEdit && [`Pair ${lastEdit.place + 1}, `, ...renderPairTitle(pairs[lastEdit.place]),
        `: ${lastEdit.verdict || "cleared"}. `],
      `${pairs.filter(getSessionLabel).length} marked. `,
      !pairs.some(needsLabel) && "That is all: save them. ",
      !isStorageAvailable && "This browser keeps no marks, so save before you leave. ",
      conflictingLabel && ["You marked ", createIsolatedText(conflictingLabel.source_id),
        " and ", createIsolatedText(conflictingLabel.target_id),
        " as the same, and a user has one partner at most. Clear that mark first."]));
  }

  function recordVerdict(verdict) {
    const previousLabel = getLabel(pairs[pairIndex]);
    if (isListView || !setLabel(pairs[pairIndex], verdict, activeAuditName ?? previousLabel?.audit))
      return renderState();
    undoStack.push({ place: pairIndex, verdict, before: previousLabel });
    navigateTo(pairIndex + 1 + (verdict ? pairs.slice(pairIndex + 1).findIndex(needsLabel) : -1));
  }

  function undoLastEdit() {
    const lastEdit = undoStack.pop();
    if (!lastEdit) return;
    setLabel(pairs[lastEdit.place], lastEdit.before?.verdict, lastEdit.before?.audit);
    navigateTo(lastEdit.place);
  }

  const keyActions = {
    s: () => recordVerdict("same"), d: () => recordVerdict("different"), u: () => recordVerdict("unsure"),
    c: () => recordVerdict(""), z: undoLastEdit,
    arrowleft: () => navigateTo(pairIndex - 1), arrowright: () => navigateTo(pairIndex + 1),
  };
  document.addEventListener("keydown", (event) => {
    // If `event.key` is not ASCII (a non-Latin keyboard layout), use the physical key, `event.code`.
    const keyName = /^[ -~]+$/.test(event.key) ? event.key : event.code.replace("Key", ""),
      action = keyActions[keyName.toLowerCase()];
    if (action && dialog.open && !(event.ctrlKey || event.metaKey || event.altKey || event.repeat)) {
      event.preventDefault();
      action();
    }
  });
  // Ignore the second click of a double click or tap: it would apply to the pair that the first click displayed.
  document.addEventListener("click", (event) => {
    const button = event.target.closest("[data-verdict], #undo"),
      isDoubleTap = event.timeStamp - lastClickTime < DOUBLE_TAP_MS;
    lastClickTime = event.timeStamp;
    if (!button) return;
    if (isDoubleTap || event.detail > 1) body.focus();
    else if (button.id === "undo") undoLastEdit();
    else recordVerdict(button.dataset.verdict);
  });
  addEventListener("storage", () => {
    loadLabels();
    if (dialog.open) renderState();
  });
  const buttonActions = {
    "start-review": () => openDialog(data.review), "start-audit": () => openDialog(data.audit, data.audit_name),
    back: keyActions.arrowleft, next: keyActions.arrowright,
    list: () => navigateTo(pairIndex, !isListView), save: downloadLabels,
    close: () => dialog.close(),
  };
  for (const [id, action] of Object.entries(buttonActions)) $(id)?.addEventListener("click", action);
}

if ($("judging")) initializeReviewDialog();
