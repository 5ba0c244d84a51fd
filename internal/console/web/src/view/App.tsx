import { useLayoutEffect, useState } from "preact/hooks";
import { grant, grantProblem, learnGrant, may } from "../state/grant";
import { route } from "../state/route";
import { followSessions } from "../state/sessions";
import { setToken, token, tokenRefusal } from "../state/token";
import { Dialogs } from "./Dialog";
import { Icon } from "./Icon";
import { SessionPage } from "./SessionPage";
import { Sidebar } from "./Sidebar";

export function App() {
  if (tokenRefusal.value) return <SignIn problem={`The server did not accept that token. It says: ${tokenRefusal.value}`} />;
  return token.value ? <Admission key={token.value} /> : <SignIn />;
}

function Admission() {
  useLayoutEffect(learnGrant, []);
  if (!grant.value) return grantProblem.value ? <SignIn problem={grantProblem.value} /> : null;
  return may("read") ? <Console /> : <SignIn problem="That token cannot read sessions. The console needs one with the scope read." />;
}

function Console() {
  const [drawer, setDrawer] = useState(false);
  useLayoutEffect(followSessions, []);
  return (
    <div class="console">
      <Sidebar open={drawer} close={() => setDrawer(false)} />
      <SessionPage id={route.value.session} named={route.value.named} covered={drawer} openDrawer={() => setDrawer(true)} />
      <Dialogs />
    </div>
  );
}

function SignIn({ problem }: { problem?: string }) {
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
          Open the link that <code>steerway console</code> prints, or paste a token here.
        </p>
        <label class="field">
          Token
          <input required autocomplete="off" spellcheck={false} value={value} onInput={(e) => setValue(e.currentTarget.value)} />
        </label>
        {problem && (
          <p class="alert" role="alert">
            {problem}
          </p>
        )}
        <button class="primary" type="submit">
          Connect
        </button>
      </form>
    </main>
  );
}
