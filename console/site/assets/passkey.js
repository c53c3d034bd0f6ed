// Sends a form with a passkey's proof, over a challenge that ACTION/begin sets.
import { post } from "./server.js";

export async function withPasskey(action, fields) {
  if (!globalThis.PublicKeyCredential?.parseRequestOptionsFromJSON) throw new Error("This browser is too old to use passkeys here.");
  const { create, get, flow } = await post(`${action}/begin`, fields);
  const asking = create
    ? navigator.credentials.create({ publicKey: PublicKeyCredential.parseCreationOptionsFromJSON(create) })
    : navigator.credentials.get({ publicKey: PublicKeyCredential.parseRequestOptionsFromJSON(get) });
  const credential = await asking.catch((error) => {
    throw error.name === "NotAllowedError" ? new Error("The passkey was not used, and nothing has changed.") : error;
  });
  fields.set("flow", flow);
  fields.set("credential", JSON.stringify(credential));
  return post(action, fields);
}
