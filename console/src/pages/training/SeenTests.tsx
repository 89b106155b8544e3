import { Link } from "wouter";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { plural } from "../../ui/format";
import { Notice } from "../../ui/Notice";
import { Folded } from "../replays/Folded";

/** `children` says what follows from it. */
export function SeenTests({ tests, children }: { tests: { uid: string; name: string }[]; children: string }) {
  const agent = useAgent().uid;
  if (!tests.length) return null;
  return (
    <Notice tone="warn">
      <p>
        The model was trained on the customers of {plural(tests.length, "test")}. {children}
      </p>
      <Folded summary="Which tests">
        <ul>
          {tests.map(({ uid, name }) => (
            <li key={uid}>
              <Link href={paths.test(agent, uid)}>{name}</Link>
            </li>
          ))}
        </ul>
      </Folded>
    </Notice>
  );
}
