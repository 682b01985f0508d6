export class SignedOut extends Error {}

export async function signIn(code) {
  const { token } = await (await fetch("sign-in", { method: "POST", body: code })).json();
  if (token) localStorage.setItem("token", token);
}

export async function run(command, args = {}) {
  const response = await fetch("api/command", {
    method: "POST",
    headers: { Authorization: `Bearer ${localStorage.getItem("token")}` },
    body: JSON.stringify({ command, arguments: args }),
  }).catch(() => {
    throw new SignedOut("The dashboard is closed.");
  });
  if (response.status === 401) throw new SignedOut("This browser is not signed in.");
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// For a command whose feature may be off.
export const optional = (command, args) => run(command, args).catch(() => null);
