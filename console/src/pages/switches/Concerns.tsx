import { Link } from "wouter";
import { paths } from "../../paths";
import { Loaded } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { useLiveSwitch } from "./liveSwitch";
import { moveOf } from "./parts";

/** What is amiss with the live switch. With no alert channel, this is where a loss is first seen. */
export function Concerns() {
  const { read, live } = useLiveSwitch();
  if (!read.data && !read.error) return null;
  return (
    <Loaded read={read}>
      {() =>
        live &&
        (live.guardAlert || live.warnings.length > 0) && (
          <Notice tone={live.guardAlert ? "bad" : "warn"}>
            {live.guardAlert && <p className="strong">{live.guardAlert.title}</p>}
            {live.warnings.map((warning) => (
              <p key={warning}>{warning}</p>
            ))}
            <p>
              <Link href={paths.switch(live.uid)}>Open the switch from {moveOf(live)}</Link>
            </p>
          </Notice>
        )
      }
    </Loaded>
  );
}
