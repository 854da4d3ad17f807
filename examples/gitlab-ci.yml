# Add to .gitlab-ci.yml. A job of an earlier stage must leave the eBPF objects in
# build/ as its artifacts. Set DEPCHECK_VERSION to a tag or a commit.
depcheck:
  stage: test
  image: golang:1.26
  variables:
    DEPCHECK_VERSION: main
    GOPATH: $CI_PROJECT_DIR/.go
    GOCACHE: $CI_PROJECT_DIR/.go/cache
  cache:
    key: depcheck-$DEPCHECK_VERSION
    paths: [.go]
    when: always
  script:
    - go install "github.com/depcheck/depcheck/cmd/depcheck@$DEPCHECK_VERSION"
    - .go/bin/depcheck check build/ -k '>=5.10' --format junit=depcheck.xml --format html=depcheck.html
  artifacts:
    when: always
    expose_as: depcheck report
    paths: [depcheck.html]
    reports:
      junit: depcheck.xml
