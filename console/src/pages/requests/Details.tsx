import { Link } from "wouter";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { Dialog } from "../../ui/Dialog";
import { Facts } from "../../ui/Figures";
import { count, dollars, duration, plural, words } from "../../ui/format";
import { Notice } from "../../ui/Notice";
import { Badge, Status } from "../../ui/Status";
import { Time } from "../../ui/Time";
import { Transcript, type Turn } from "../../ui/Transcript";
import { ARMS } from "../gateway/upstreams";
import { reachedAModel, type Request } from "./log";

const EXPLAINED: Partial<Record<Request["outcome"], string>> = {
  CANCELLED: "The client left before the answer ended.",
  INTERRUPTED: "The gateway stopped before the answer ended.",
  THROTTLED: "The workspace was over its rate limit. No model was called, and no gate or cost counts this.",
  LOST: "These records were dropped during an outage, so they are in no gate, cost or conversation.",
};

export function ConversationLink({ request: { conversationId: id, conversationUid } }: { request: Request }) {
  const agent = useAgent();
  if (!conversationUid) return <span className="clamp">{id ?? "–"}</span>;
  return (
    <Link className="clamp" href={paths.conversation(agent.uid, conversationUid)}>
      {id}
    </Link>
  );
}

export function Outcome({ request }: { request: Request }) {
  return (
    <div className="row">
      <Status value={request.outcome} />
      {request.count > 1 && plural(request.count, "request")}
      {request.failedOver && <Badge tone="warn">Failed over</Badge>}
      {request.notLogged && <Badge>Not logged</Badge>}
      {request.shadow && (
        <Badge tone={request.shadow.outcome === "ANSWERED" ? "plain" : "warn"}>
          Shadow {request.shadow.outcome.toLowerCase()}
        </Badge>
      )}
    </div>
  );
}

export function Details({ request, onClose }: { request: Request; onClose: () => void }) {
  const { shadow, arm, upstream } = request;
  const isCall = reachedAModel(request);
  const said = (title: string, text: string | null) =>
    text && (
      <Notice tone="warn">
        <p className="said">
          <span className="strong">{title}</span> {text}
        </p>
      </Notice>
    );
  return (
    <Dialog title="Request" wide onClose={onClose}>
      <Outcome request={request} />
      {EXPLAINED[request.outcome] && <p>{EXPLAINED[request.outcome]}</p>}
      {said("Why it failed:", request.error)}
      {said("Why the candidate failed:", request.failoverCause)}
      {said("Why it is in no conversation:", request.notLogged)}
      {shadow && (
        <div className="columns">
          <Answer title="Served" call={request} answer={shadow.servedAnswer} />
          <Answer title="In shadow" call={shadow} answer={shadow.answer} />
        </div>
      )}
      <Facts
        of={{
          Started: <Time at={request.startedAt} />,
          Conversation: <ConversationLink request={request} />,
          Stage: request.stage && words(request.stage),
          Model: arm && upstream && `${upstream.model} (${ARMS[arm].toLowerCase()})`,
          "HTTP status": request.status,
          Tokens: isCall && tokensOf(request),
          Cost: isCall && dollars(request.cost),
          "Cost of the failed call": request.failedOver && dollars(request.failoverCost),
          Latency: isCall && duration(request.latencyMs),
          "First token": isCall && (request.streamed ? duration(request.firstTokenMs) : "Not streamed"),
          "Request id": <code>{request.uid}</code>,
        }}
      />
      <form method="dialog" className="row buttons">
        <button>Close</button>
      </form>
    </Dialog>
  );
}

function tokensOf({ inputTokens, cachedTokens, outputTokens }: Request): string {
  if (inputTokens === null) return "None were reported";
  const cached = cachedTokens ? ` (${count(cachedTokens)} cached)` : "";
  return `${count(inputTokens)} input${cached}, ${count(outputTokens)} output`;
}

type Call = Pick<Request, "outcome" | "upstream" | "latencyMs" | "cost" | "error">;

function Answer({ title, call, answer }: { title: string; call: Call; answer: Turn | null }) {
  const isSkipped = call.outcome === "SKIPPED";
  return (
    <section className="stack tight" aria-label={title}>
      <h3>
        {title}
        {call.upstream && `: ${call.upstream.model}`}
      </h3>
      {answer ? (
        <Transcript turns={[answer]} />
      ) : (
        <p className="card muted said">
          {call.error || (isSkipped ? "The call was skipped." : "No text is kept.")}
        </p>
      )}
      {!isSkipped && (
        <small>
          {words(call.outcome)} in {duration(call.latencyMs)}. Cost: {dollars(call.cost)}.
        </small>
      )}
    </section>
  );
}
