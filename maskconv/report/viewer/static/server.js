// Asking the server, and saying so when it does not answer.
const trouble = one("#trouble");

export async function fetched(path, body) {
  const sent = body && {
    method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body),
  };
  const response = await fetch(path, sent).catch(() => null);
  trouble.hidden = Boolean(response?.ok);
  if (response?.ok) return response;
  trouble.textContent = !response || response.status === 403
    ? "maskconv view has stopped. Start it again, and open the address that it prints."
    : "This cannot be shown. The terminal of maskconv view may say why.";
  throw new Error(`no answer to ${path}`);
}

export const ask = async (path, body) => (await fetched(path, body)).json();
