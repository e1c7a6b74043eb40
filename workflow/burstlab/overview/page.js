// A page that is no longer renewed must not pass for today's.
const outdated = document.getElementById("outdated");
outdated.hidden = Date.now() - Date.parse(outdated.dataset.made) < 2 * 86400e3;
