import { useEffect, useState } from "preact/hooks";
import { setToken, token, tokenRefused } from "../api/http";
import { route } from "../state/route";
import { pollSessions } from "../state/sessions";
import { Icon } from "./Icon";
import { SessionPage } from "./SessionPage";
import { Sidebar } from "./Sidebar";

export function App() {
  return token.value && !tokenRefused.value ? <Console key={token.value} /> : <SignIn />;
}

function Console() {
  const [drawer, setDrawer] = useState(false);
  useEffect(pollSessions, []);
  return (
    <div class="console">
      <Sidebar open={drawer} close={() => setDrawer(false)} />
      <SessionPage id={route.value.session} named={route.value.named} covered={drawer} openDrawer={() => setDrawer(true)} />
    </div>
  );
}

function SignIn() {
  const [value, setValue] = useState("");
  const connect = (event: Event) => {
    event.preventDefault();
    setToken(value);
  };
  return (
    <main class="sign-in">
      <form onSubmit={connect}>
        <h1 class="brand">
          <Icon name="steer" /> Steerway
        </h1>
        <p>
          Open the link that <code>steerway serve</code> printed, or paste its token here.
        </p>
        <label class="field">
          Token
          <input required autocomplete="off" spellcheck={false} value={value} onInput={(e) => setValue(e.currentTarget.value)} />
        </label>
        {tokenRefused.value && (
          <p class="alert" role="alert">
            The server did not accept that token.
          </p>
        )}
        <button class="primary" type="submit">
          Connect
        </button>
      </form>
    </main>
  );
}
