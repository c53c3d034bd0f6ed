// Reads, then tries to write, with Node's own fetch.
const url = process.argv[2];
const headers = { Authorization: `Bearer ${process.env.API_TOKEN}` };
console.log("fetch", await (await fetch(url, { headers })).text());
const refusal = await fetch(url, { method: "POST", body: "x", headers });
console.log("refused", refusal.status, await refusal.text());
