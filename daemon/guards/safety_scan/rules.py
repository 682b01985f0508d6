"""The built-in rules, by tool. `forms.py` has their language; deleted files are in `deletes.py`."""

import re

from claude_hooks.daemon.guards.safety_scan import hosts, sql
from claude_hooks.daemon.guards.safety_scan.forms import ScanRule, ScanRules
from claude_hooks.daemon.workspace.shell.model import UNKNOWN, ShellCommand
from claude_hooks.providers.lazy_regex import lazy_regex

DOWNLOADERS = frozenset({"curl", "wget", "fetch", "http", "https", "xh", "invoke-webrequest"})
SYSTEM_PATH = lazy_regex(
    r"/(?:\*|home|Users|root|opt|srv|mnt|var(?:/lib|/log)?|(?:home|Users)/[^/]+)?/?\*?$"
    r"|/(?:etc|usr|s?bin|lib(?:64)?|boot|sys|System|Library|Applications)(?:/|$)"
    r"|(?i:/mnt/\w|\w:)[/\\]?(?:$|(?i:windows|program files))"
)
DEVICE = lazy_regex(
    r"/dev/(?:[shv]d[a-z]|xvd|nvme|mmcblk|r?disk|md\d|dm-|loop\d|mapper/)|\\\\\.\\Physical"
)


def _on_a_device(command: ShellCommand) -> bool:
    words = (word.removeprefix("of=") for word in command.arguments)
    unknown = command.program != "shred" and command.arguments[-1:] == [UNKNOWN]
    return unknown or any(map(DEVICE.match, words))


def _onto_a_device(command: ShellCommand) -> bool:
    return any(map(DEVICE.match, command.operands()[-1:]))


def _on_a_listing(command: ShellCommand) -> bool:
    origins = (one for word in command.arguments for one in word.origins)
    return any({"ps", "ls", "images"} & {*one.arguments[:2]} for one in origins)


def _into_a_bucket(command: ShellCommand) -> bool:
    return "".join(command.operands("--exclude --include --profile --region")[3:4]).startswith(
        "s3:"
    )


def _with_a_drive(command: ShellCommand) -> bool:
    return any(re.fullmatch(r"[A-Za-z]:", word) for word in command.arguments)


def _outside_a_container(command: ShellCommand) -> bool:
    return "container" not in command.context.place


def _elevates(command: ShellCommand) -> bool:
    idle = command.program == "sudo" and command.own_words in (None, len(command.arguments))
    return _outside_a_container(command) and (not idle or command.has("-s", "-i"))


def _not_a_scratch_database(command: ShellCommand) -> bool:
    return not sql.is_scratch(command)


def _skips_terraforms_prompt(command: ShellCommand) -> bool:
    """A saved plan is applied without a prompt, and a pipe may answer one."""
    operands = command.operands(
        "-var -var-file -target -replace -exclude -parallelism -state -lock-timeout"
        " -backup -state-out --working-dir"
    )
    has_plan = operands[-1:] != ["apply"]
    return has_plan or bool(command.stdin.sources or command.stdin.text)


GIT = (
    ScanRule(
        "git.force-push",
        "overwrites history on the remote",
        "git push -f|--force|--mirror !-n",
        "git push ~+* !-n",
        "git push --force-with-lease ~main|master|*:main|*:master !-n",
        "git push --force-with-lease ~*refs/heads/main|*refs/heads/master !-n",
    ),
    ScanRule(
        "git.delete-remote",
        "deletes branches or tags on the remote",
        "git push -d|--delete|--prune !-n",
        "git push ~:?* !-n",
    ),
    ScanRule(
        "git.delete-branch",
        "deletes a branch, merged or not",
        "git branch -D",
        "git branch -d|--delete -f|--force",
        "git update-ref -d",
    ),
    ScanRule(
        "git.rewrite",
        "rewrites all history, or erases what could bring lost commits back",
        "git filter-branch|filter-repo !--analyze",
        "git-filter-repo|bfg !--analyze",
        "git reflog expire|delete|drop !-n",
        "git gc --prune=now|--prune=all",
        "git prune !-n",
        "git lfs migrate import|export",
    ),
    ScanRule(
        "git.discard",
        "discards uncommitted changes",
        "git reset --hard",
        "git checkout|switch -f|--force|--discard-changes",
        "git checkout-index -f|--force",
        "git read-tree --reset -u",
        "git worktree remove -f|--force",
        "git submodule deinit -f|--force",
        "hg revert -a|--all",
        "hg update|up -C|--clean",
        "svn revert -R|--recursive",
    ),
    ScanRule(
        "git.clean",
        "deletes untracked files",
        "git clean -f|--force !-n !-i",
        "hg purge|clean !-p|--print",
    ),
    ScanRule("git.drop-stash", "deletes stashed work", "git stash drop|clear"),
    ScanRule(
        "git.forge",
        "deletes something on the forge",
        "gh|glab repo|release|secret|variable|issue|gist|project|codespace delete|remove",
        "gh|glab api ~DELETE|-XDELETE|--method=DELETE",
        "gh release delete-asset",
        "gh repo sync --force",
        "hf|huggingface-cli repo|repos delete",
    ),
)

SYSTEM = (
    ScanRule(
        "sudo",
        "runs with administrator rights",
        "sudo|doas|pkexec|run0|gsudo|sudoedit|su|runas",
        "start-process ~runas",
        when=_elevates,
    ),
    ScanRule(
        "disk.format",
        "erases a disk, a partition or a volume",
        "wipefs -a|--all|-o|--offset !-n|--no-act",
        "blkdiscard|lvremove|vgremove|pvremove|lvreduce|diskpart",
        "diskutil erase*|zeroDisk|randomDisk|secureErase|partitionDisk|reformat",
        "diskutil apfs delete*|erase*",
        "zfs|zpool destroy|rollback|labelclear !-n",
        "btrfs subvolume delete",
        "cryptsetup luksFormat|erase|luksErase",
        "mdadm --zero-superblock|--create",
        "nvme format|sanitize",
        "format-volume|clear-disk|remove-partition|initialize-disk",
    ),
    ScanRule("disk.format", "erases a drive", "format", when=_with_a_drive),
    ScanRule(
        "disk.format",
        "erases or repartitions a disk",
        "mkfs|mke2fs|mkswap|mkdosfs|mkntfs|newfs|newfs_apfs|newfs_hfs|shred",
        "fdisk|sfdisk|cfdisk|gdisk|sgdisk !-l|--list|-p|--print|--dump",
        "parted !-l|--list !~print",
        "badblocks -w",
        when=_on_a_device,
    ),
    ScanRule(
        "disk.overwrite",
        "writes over a disk",
        "dd ~of=/dev/* !~of=/dev/null|of=/dev/std*|of=/dev/zero|of=/dev/fd/*|of=/dev/shm/*",
    ),
    ScanRule("disk.overwrite", "writes over a disk", "cp|ddrescue", when=_onto_a_device),
    ScanRule(
        "system.power",
        "shuts down or restarts the machine",
        "reboot|halt|poweroff|stop-computer|restart-computer",
        "shutdown !-c",
        "systemctl reboot|poweroff|halt",
        "init|telinit 0|6",
        when=_outside_a_container,
    ),
    ScanRule(
        "system.settings",
        "removes or opens up part of the system's set-up",
        "crontab -r",
        "userdel|deluser|groupdel|remove-localuser",
        "iptables|ip6tables -F|--flush",
        "nft flush",
        "ufw disable|reset",
        "reg delete",
        "remove-item|remove-itemproperty ~HKLM:*|HKCU:*",
        "vssadmin delete",
        "wsl --unregister",
        "set-executionpolicy ~unrestricted|bypass !~process",
        "kill ~-1 -9|-KILL",
        when=_outside_a_container,
    ),
)

INSTALLS = (
    ScanRule(
        "install.global",
        "changes what is installed outside the project",
        "npm|pnpm|bun i|install|add|update|up|upgrade|uninstall|remove|rm|un"
        " -g|--global|--location=global",
        "yarn global add|remove|upgrade",
        "composer global require|remove|update",
        "dotnet tool install|update|uninstall -g|--global",
        "deno install -g|--global",
        "pip|pip2|pip3 install|uninstall --break-system-packages|--user",
        "uv pip install|uninstall|sync --system|--break-system-packages",
        "uv tool install|uninstall",
        "pipx install|uninstall|uninstall-all",
        "gem install|uninstall !-i|--install-dir",
        "cargo install !--root|--list",
        "go install ~*@*",
        "conda|mamba install|remove ~base",
        "apt|apt-get|aptitude install|remove|purge|autoremove|*upgrade !-s",
        "dnf|yum|zypper install|remove|erase|autoremove|upgrade",
        "apk add|del",
        "pacman|yay -S|-R !-s|-i|-l|-g|-p",
        "pacman|yay -R",
        "dpkg -i|-r|-P|--install|--remove|--purge",
        "brew|port|snap|flatpak|choco|winget|scoop install|uninstall|remove|rm|reinstall|upgrade",
        "install-module|install-package|uninstall-module|uninstall-package",
        when=_outside_a_container,
    ),
)

DATABASES = (
    ScanRule(
        "database.sql",
        "drops or empties tables, or changes every row",
        sql.CLIENTS,
        when=sql.destroys,
    ),
    ScanRule(
        "database.drop",
        "drops or empties a database",
        "dropdb|dropuser|pg_dropcluster|pg_resetwal",
        "pg_restore -c|--clean !-l|--list|-f",
        "mysqladmin|mariadb-admin ~drop",
        "mongorestore --drop",
        "redis-cli|valkey-cli|keydb-cli ~flushall|flushdb",
        "etcdctl del --prefix",
        "kafka-topics --delete",
        "rabbitmqctl reset|force_reset|delete_*|purge_queue",
        "influx|bq ... delete|rm",
        "turso db destroy",
        when=_not_a_scratch_database,
    ),
    ScanRule(
        "database.reset",
        "resets the application's database",
        "manage|django-admin|django flush|reset_db",
        "manage|django-admin|django migrate ~zero",
        "rails|rake ~db:drop*|db:reset*|db:purge*|db:schema:load|db:migrate:reset|db:truncate_all",
        "artisan migrate:fresh|migrate:refresh|migrate:reset|db:wipe",
        "console doctrine:database:drop|doctrine:schema:drop",
        "prisma migrate reset",
        "prisma db push --force-reset|--accept-data-loss",
        "mix ecto.drop|ecto.reset",
        "alembic downgrade base",
        "flask db downgrade base",
        "flyway clean",
        "liquibase drop-all|dropAll",
        "sequelize|sequelize-cli db:drop|db:migrate:undo:all",
        "typeorm schema:drop",
        "knex migrate:rollback --all",
        "sqlx|diesel database drop|reset",
        "dotnet ef database drop",
        "supabase db reset",
    ),
)

_ENGINES = "docker|podman|nerdctl"
CONTAINERS = (
    ScanRule(
        "container.volumes",
        "deletes volumes, and the data in them",
        f"{_ENGINES} volume rm|remove|prune",
        f"{_ENGINES} compose down|rm -v|--volumes",
        "docker-compose|podman-compose down|rm -v|--volumes",
        f"{_ENGINES} rm -v|--volumes",
    ),
    ScanRule(
        "container.teardown",
        "removes containers, images or machines wholesale",
        f"{_ENGINES} system|container prune|reset",
        f"{_ENGINES} image prune -a|--all",
        "podman rm|rmi -a|--all",
        f"{_ENGINES} stack|service|machine|secret rm|remove|down|reset",
        "docker swarm leave",
        "vagrant destroy",
        "colima|limactl|multipass|lxc|incus delete|purge",
        "virsh destroy|undefine",
    ),
    ScanRule(
        "container.teardown",
        "removes whatever a listing names",
        f"{_ENGINES} rm|rmi|kill",
        f"{_ENGINES} container|image rm|remove|kill",
        when=_on_a_listing,
    ),
    ScanRule(
        "cluster.teardown",
        "deletes resources in a cluster",
        "kubectl|oc|k delete|drain",
        "kubectl|oc|k replace --force",
        "kubectl|oc|k apply --prune",
        "helm uninstall|delete|del|un",
        "helmfile destroy|delete",
        "kind|minikube|eksctl|kops|skaffold delete",
        "k3d|argocd|flux|velero ... delete|uninstall",
        "kubeadm|talosctl reset",
        "istioctl uninstall",
        "nomad job stop -purge",
    ),
)

_TERRAFORM = "terraform|tofu|terragrunt"
_APPLIES = "changes live infrastructure, and may replace or delete some, with no prompt of its own"
CLOUD = (
    ScanRule(
        "cloud.infrastructure",
        "destroys infrastructure, or the record of it",
        f"{_TERRAFORM} destroy|force-unlock",
        f"{_TERRAFORM} apply -destroy|--destroy",
        f"{_TERRAFORM} state rm|push",
        f"{_TERRAFORM} workspace delete",
        "terragrunt run-all|run destroy",
        "pulumi destroy|down !--preview-only",
        "pulumi stack|state rm|delete",
        "cdk|cdktf|aws-cdk destroy",
        "serverless|sls|sst|sam|amplify|azd remove|delete|down",
    ),
    ScanRule(
        "cloud.apply",
        _APPLIES,
        f"{_TERRAFORM} apply -auto-approve|--auto-approve !-refresh-only|-destroy|--destroy",
        "terragrunt run apply ~-auto-approve|--auto-approve|--all|-a",
        "terragrunt run-all apply",
        "terragrunt apply --all",
        "pulumi up|update -y|--yes|-f|--skip-preview",
        "cdktf deploy|apply --auto-approve",
        # These have no prompt by default, or one only for changes to permissions.
        "cdk|aws-cdk deploy !--no-execute !~*prepare-change-set|*any-change|--execute=false",
        "sam deploy !--no-execute-changeset|--confirm-changeset|-g|--guided",
        "serverless|sls|sst deploy !~list",
        "aws cloudformation deploy|update-stack|execute-change-set !--no-execute-changeset !~help",
        "az deployment group|sub|mg|tenant create !-w|-c|--confirm-with-what-if",
        "azd up|provision !--preview",
    ),
    ScanRule(
        "cloud.apply",
        _APPLIES,
        f"{_TERRAFORM} apply !-auto-approve|--auto-approve|-refresh-only|-destroy|--destroy",
        when=_skips_terraforms_prompt,
    ),
    ScanRule(
        "cloud.storage",
        "deletes a bucket or its contents",
        "aws s3 rb",
        "aws s3 rm --recursive",
        "gcloud storage rsync --delete-unmatched-destination-objects",
        "az storage blob sync --delete-destination !~false",
        "gsutil rb",
        "gsutil rm -r|-R|-a",
        "gsutil rm ~*[*]*",
        "gsutil rsync -d !-n",
        "gcloud storage rm",
        "rclone purge|delete|sync !-n",
        "mc|s3cmd rb",
        "mc|s3cmd|azcopy rm|del|remove -r|--recursive",
    ),
    ScanRule("cloud.storage", "deletes from a bucket", "aws s3 sync --delete", when=_into_a_bucket),
    ScanRule(
        "cloud.resources",
        "deletes cloud resources",
        "aws * delete-*|terminate-*|deregister-*|purge-*|batch-delete-*|schedule-key-deletion"
        "|close-account !~help|delete-message*|delete-tags",
        "gcloud|az|doctl|hcloud|linode-cli|oci|scw|openstack ... delete|delete-batch|destroy|purge"
        "|terminate|rm !~config",
        "heroku|firebase|netlify *:destroy|*:delete|*:remove|pg:reset|destroy",
        "fly|flyctl|railway|vercel|wrangler|supabase ... destroy|delete|remove|rm",
        "remove-azresourcegroup|remove-azvm|remove-azresource|remove-azstorageaccount",
        "remove-azsqldatabase|remove-azwebapp|remove-s3bucket|remove-ec2instance",
        "az rest ~delete|--method=delete",
        "npm unpublish",
    ),
)

_SENDS_DELETE = "sends a DELETE to what may be another machine"
REMOTE_DATA = (
    ScanRule(
        "publish",
        "publishes or withdraws a package, which others may fetch at once",
        "npm|pnpm|yarn|bun|lerna|changeset|deno|jsr|vsce|ovsx publish",
        "yarn npm publish",
        "npm|pnpm deprecate",
        "pnpm unpublish",
        "release-it --ci !-d",
        "semantic-release --no-ci !-d",
        "twine upload",
        "setup ~upload",
        "uv|poetry|hatch|flit|pdm|rye|maturin publish",
        "cargo publish|yank !-n",
        "cargo release -x|--execute",
        "gem push|yank",
        "rake release !-T|-D|-n",
        "nuget push|delete",
        "dotnet nuget push|delete",
        "mvn|mvnw ~deploy|deploy:*|release:perform",
        "gradle|gradlew ~publish|*:publish|publishPlugins|publish*ToMavenCentral*",
        "dart|flutter pub publish !-n",
        "mix hex.publish|hex.retire",
        "pod trunk push|delete",
        "cabal|stack upload",
        "goreleaser release !--snapshot",
        f"{_ENGINES}|helm push",
        f"{_ENGINES} image|manifest|compose push",
        f"{_ENGINES} ... build --push",
        "publish-module|publish-psresource",
    ),
    ScanRule(
        "publish",
        "publishes on the forge, where others may fetch it at once",
        "gh release create|new !-d|--draft",
        "gh release edit ~--draft=false",
        "gh release upload --clobber",
        "glab release create|upload",
        "gh gist create|new -p|--public",
        "gh repo create|new --public --push",
        "gh repo edit --visibility ~public|--visibility=public",
    ),
    ScanRule(
        "http.delete",
        _SENDS_DELETE,
        "curl|curlie -X|--request",
        "wget|wget2 --method",
        when=hosts.deletes_remotely,
    ),
    ScanRule(
        "http.delete",
        _SENDS_DELETE,
        "curl|curlie ~-*XDELETE",
        "http|https|xh|xhs|curlie DELETE !--offline",
        "invoke-webrequest -method ~Delete",
        when=hosts.is_remote,
    ),
    ScanRule(
        "backup.delete",
        "deletes backups",
        "restic|rustic forget|prune !-n",
        "restic|rustic rewrite --forget !-n",
        "borg|borgmatic delete|prune|repo-delete !-n",
        "kopia snapshot delete|expire --delete",
        "duplicity remove-* --force",
        "tarsnap -d|--nuke",
        "tmutil delete|deletelocalsnapshots",
        "pgbackrest expire|stanza-delete",
        "wal-g delete --confirm",
    ),
    ScanRule(
        "secrets.delete",
        "deletes secrets or keys",
        "vault|bao delete",
        "vault|bao|consul kv delete|destroy",
        "vault|bao kv metadata delete",
        "vault|bao secrets|auth disable",
        "op item|document|vault delete|remove|rm",
        "doppler|infisical secrets|configs|projects delete",
        "bw delete",
        "pass|gopass rm|remove|delete",
        "gpg|gpg2 --delete-secret-keys|--delete-secret-key|--delete-secret-and-public-key",
    ),
)

ALL = (*GIT, *SYSTEM, *INSTALLS, *DATABASES, *CONTAINERS, *CLOUD, *REMOTE_DATA)
RULES = ScanRules(ALL)
