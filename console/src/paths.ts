/** Every page's address. `agent` is a uid. */

const of = (agent: string, page: string) => `/agents/${agent}/${page}`;

export const paths = {
  home: "/",
  signIn: "/sign-in",
  invitation: "/invitation",
  alerts: "/alerts",
  alert: (uid: string) => `/alerts/${uid}`,
  savings: "/savings",
  newAgent: "/agents/new",

  models: (agent: string) => of(agent, "models"),
  traffic: (agent: string) => of(agent, "traffic"),
  conversation: (agent: string, uid: string) => of(agent, `traffic/${uid}`),
  findings: (agent: string) => of(agent, "findings"),
  finding: (agent: string, uid: string) => of(agent, `findings/${uid}`),
  tests: (agent: string) => of(agent, "tests"),
  test: (agent: string, uid: string) => of(agent, `tests/${uid}`),
  configurations: (agent: string) => of(agent, "configurations"),
  review: (agent: string) => of(agent, "review"),
  graders: (agent: string) => of(agent, "graders"),
  grading: (agent: string, uid: string) => of(agent, `graders/gradings/${uid}`),
  rollout: (agent: string) => of(agent, "rollout"),
  gateway: (agent: string) => of(agent, "rollout/gateway"),
  requests: (agent: string) => of(agent, "rollout/requests"),
  agentSettings: (agent: string) => of(agent, "settings"),

  check: (uid: string) => `/checks/${uid}`,
  shortlist: (uid: string) => `/shortlists/${uid}`,
  candidateCheck: (uid: string) => `/candidate-checks/${uid}`,
  switch: (uid: string) => `/switches/${uid}`,
  comparison: (uid: string) => `/comparisons/${uid}`,
  testBuild: (uid: string) => `/builds/${uid}`,
  stressTest: (uid: string) => `/stress-tests/${uid}`,
  fixProof: (uid: string) => `/proofs/${uid}`,
  replay: (uid: string) => `/replays/${uid}`,

  account: "/settings/account",
  members: "/settings/members",
  keys: "/settings/keys",
  connections: "/settings/connections",
  channels: "/settings/channels",
  privacy: "/settings/privacy",
  audit: "/settings/audit",
  billing: "/settings/billing",
  statement: (uid: string) => `/settings/billing/statements/${uid}`,

  providers: "/operator/providers",
  catalog: "/operator/catalog",
  plans: "/operator/plans",
  workspacePlan: (uid: string) => `/operator/plans/${uid}`,
};
