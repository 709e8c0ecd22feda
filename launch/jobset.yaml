# Trains on one TPU slice in GKE: here v6e, 16 chips on 4 hosts. See docs/launch.md.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: xljax
  annotations:
    # A slice is a node pool, and all the pods must be on the same one.
    alpha.jobset.sigs.k8s.io/exclusive-topology: cloud.google.com/gke-nodepool
spec:
  failurePolicy:
    maxRestarts: 3
    # The old pods must finish saving before new ones read the run.
    restartStrategy: BlockingRecreate
    rules:
      - name: mistake
        action: FailJobSet
        onJobFailureReasons: [PodFailurePolicy]
        onJobFailureMessagePatterns: ["exit code 2 "]
      - name: preemption
        action: RestartJobSetAndIgnoreMaxRestarts
        onJobFailureReasons: [PodFailurePolicy]
  replicatedJobs:
    - name: slice
      replicas: 1
      template:
        spec:
          completionMode: Indexed
          parallelism: 4
          completions: 4
          # One pod cannot rejoin the others, so any failure restarts them all.
          backoffLimit: 0
          podFailurePolicy:
            rules:
              - action: FailJob
                onPodConditions:
                  - type: DisruptionTarget
                    status: "True"
              # 2 is a user's mistake. 143 follows a save, also on the hosts that were not preempted.
              - action: FailJob
                onExitCodes:
                  containerName: xljax
                  operator: In
                  values: [2, 143]
          template:
            spec:
              restartPolicy: Never
              terminationGracePeriodSeconds: 120
              serviceAccountName: xljax
              nodeSelector:
                cloud.google.com/gke-tpu-accelerator: tpu-v6e-slice
                cloud.google.com/gke-tpu-topology: 4x4
              containers:
                - name: xljax
                  image: REGION-docker.pkg.dev/PROJECT/REPOSITORY/xljax:tpu
                  args:
                    - train
                    - --distributed
                    - --config=multilingual
                    - --workdir=gs://BUCKET/runs/ja-vi
                    - --config.data.dir=gs://BUCKET/corpus
                    - --config.data.directions=ja-vi
                  resources:
                    limits:
                      google.com/tpu: "4"
