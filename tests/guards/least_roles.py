"""Who may do what. A root field or a route that is not here fails the tests.

Fields are written as in a query. One with arguments is a second case of that field, which they put under another
guard, and `$name` is one of the objects in `workspaces.py`.
"""

ROLES = ("member", "admin", "owner", "operator")

FIELDS = {
    "anyone": "signIn acceptSignInLink",
    "browser": "setPassword switchWorkspace signOut",
    "member": """
        viewer account members workspace createSignInLink(member: null)
        models modelRoles listedModels trainers connectors alertChannelTypes
        plan plans planRequest usage billing billingTerms statement statements
        agent agents agentFile createAgent updateAgent applyAgentFile addConfiguration makeConfigurationLive
        mapOutcome declareOutcome setReadOnlyTools markReadOnlyTools adoptionPreview adoptSnapshots
        conversation conversations importItems labelConversation spend privacy checkConnection syncConnection
        test saveTest removeTest replay
        check checks checkPreview startCheck cancelCheck checkProgress checkVerdict
        continuationPreview continueCheck applyCheckAsConfiguration
        shortlist shortlistPreview startShortlist cancelShortlist shortlistProgress
        comparison comparisonPreview startComparison cancelComparison comparisonProgress
        candidateCheck candidateCheckPreview startCandidateCheck cancelCandidateCheck candidateCheckProgress
        judging historyPreview judgeHistory retryJudging
        category setCategory removeCategory saveGraderDraft publishGrader discardGraderDraft saveSignal removeSignal
        grading gradingPreview startGrading cancelGrading gradingProgress
        finding findings dismissFinding markFindingFixed reopenFinding mergeFinding
        fixProof fixProofPreview startFixProof cancelFixProof fixProofProgress applyFixProofAsConfiguration
        makeItPassPreview startMakeItPass freshCheckPreview startFreshCheck
        testBuild coverageBuildPreview findingBuildPreview rebuildPreview
        startCoverageBuild startFindingBuild startRebuild cancelTestBuild testBuildProgress
        stressTest stressTestPreview startStressTest cancelStressTest stressTestProgress
        releaseWatch releaseChecks shutdownWarnings alert alerts alertChannel alertChannels alertOptIns setAlertOptIns
        gatewaySettings gatewayRequests rolloutStatus rolloutChanges
        savings switch switches guardSetting switchLive revertSwitch
        dataset startDataset cancelDataset datasetProgress
        training trainingPreview trainingProgress verification cancelVerification verificationProgress
    """,
    "admin": """
        addMember setMemberRole removeMember createSignInLink apiKeys createApiKey revokeApiKey auditLog
        requestPlan withdrawPlanRequest deleteAgent deleteConversation setPrivacy
        createConnection updateConnection removeConnection setReleaseWatch
        addAlertChannel updateAlertChannel removeAlertChannel testAlertChannel sendAlert
        connectGateway setGatewayRateLimit createGatewayKey revokeGatewayKey
        setUpstream updateUpstream checkUpstream setServedCandidate setTrainedCandidate removeCandidate
        moveRollout promoteCandidate setRollout ownCheckPreview startOwnCheck
        continuationPreview(uid: $checkOnOwnKey) continueCheck(uid: $checkOnOwnKey)
        addSwitch redateSwitch dismissSwitch restoreSwitch revertSwitch(uid: $switchByHand) setGuardDays
        deleteDataset startTraining cancelTraining deleteTraining serveTraining
        trainedCheckPreview startTrainedCheck verificationPreview startVerification
    """,
    "owner": """
        addMember(role: OWNER) setMemberRole(role: OWNER) setMemberRole(uid: $owner) removeMember(uid: $owner)
        createSignInLink(member: $owner) createApiKey(role: OWNER) revokeApiKey(uid: $ownersKey)
        moveRollout(stage: FULL, override: true)
    """,
    "operator": """
        workspaces createWorkspace createApiKey(operator: true) planQueue setPlan statements(allWorkspaces: true)
        providers updateProvider refreshCatalog addModel removeModel setModelServed setModelRole setTrainer
    """,
}

ROUTES = {
    "anyone": ["GET /", "GET /assets/{name}", "GET /graphql", "GET /healthz", "GET /sign-in"],
    "gateway key": ["POST /api/gateway/v1/chat/completions"],
    "member": [
        "POST /graphql",
        "WEBSOCKET /graphql",
        "GET /api/datasets/{name}",
        "GET /api/statements/{name}",
        "POST /api/agents/{agent}/conversations",
        "POST /api/agents/{agent}/otlp/v1/logs",
        "POST /api/agents/{agent}/otlp/v1/traces",
        "POST /api/agents/{agent}/switches",
        "POST /api/agents/{agent}/vapi",
    ],
    "operator": ["GET /metrics"],
}

# All that the operator may do to a workspace that is not its own.
OPERATOR_REACHES = {
    *("workspace", "plan", "plans", "planRequest", "setPlan"),
    *("billing", "statement", "GET /api/statements/{name}"),
}

# Fields that fewer may read than may read their parents, each with a way to it.
NESTED = {
    "Rollout.keys": ("admin", "agent(agent: $agent) { rollout { keys { nodes { uid } } } }"),
    "Model.provider": ("operator", "models { nodes { provider { uid } } }"),
    "ListedModel.providerName": ("operator", "listedModels { nodes { providerName } }"),
}

# No field may show a lesser role so much as a uid from these.
TABLES = {"credentials": "admin", "gateway_keys": "admin", "audit_entries": "admin", "providers": "operator"}


def is_below(role, least):
    return ROLES.index(role) < ROLES.index(least)
