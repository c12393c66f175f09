//! What `--help` ends with. The manual pages take their examples from here.

pub(super) const AEGISX: &str = "\
Examples:
  # Encrypt with a passphrase, and get the file back
  aegisx encrypt big.iso
  aegisx decrypt big.iso.aegisx

  # Make your default key, which opens files with no -k
  aegisx keygen -o ~/.config/aegisx/me.key
  aegisx keygen -y ~/.config/aegisx/me.key > me.pub

  # Back up a folder, and restore it
  aegisx backup -R me.pub -z photos --to /mnt/usb/photos
  aegisx restore /mnt/usb/photos -C restored";

pub(super) const ENCRYPT: &str = "\
Examples:
  # With a passphrase, to big.iso.aegisx
  aegisx encrypt big.iso

  # To public keys, with a recovery passphrase beside them
  aegisx encrypt -R team.txt -p big.iso

  # To someone's SSH key
  aegisx encrypt -R id_ed25519.pub big.iso

  # Each file of a tree, into another
  aegisx encrypt -k backup.key --recursive photos --output-dir vault

  # The same each night: only what has changed, and without what is gone
  aegisx encrypt -k backup.key --update --delete --recursive photos --output-dir vault

  # With 5% of parity, from which damage can be repaired
  aegisx encrypt -k backup.key --parity 5 big.iso

  # A dump, which leaves no file if it dies halfway
  aegisx encrypt -k backup.key -o db.aegisx --from-command -- pg_dump shop

  # Signed by this host, in etc.aegisx.sig
  tar c /etc | aegisx encrypt -R backup.pub --signing-key host_key --label web1/etc -o etc.aegisx

  # As text for an email, with the length hidden
  aegisx encrypt --armor --pad note.txt -o -";

pub(super) const DECRYPT: &str = "\
Examples:
  # With a passphrase, to big.iso
  aegisx decrypt big.iso.aegisx

  # Into a pipe
  aegisx decrypt -k backup.key photos.tar.aegisx -o - | tar x

  # A whole tree, with its times and modes
  aegisx decrypt -k backup.key --preserve --recursive vault --output-dir photos

  # Into a program that must get nothing of a cut or damaged file
  aegisx decrypt -k backup.key --verify-first db.aegisx -o - | psql -1 shop

  # One mebibyte from the middle
  aegisx decrypt -k backup.key --offset 5G --length 1M -o part disk.img.aegisx

  # Whatever is left of a damaged file
  aegisx decrypt -k backup.key --salvage -o rescued.tar photos.tar.aegisx

  # One whole file from two copies that are damaged in different places
  cat copy1 copy2 | aegisx decrypt -k backup.key --salvage -o merged";

pub(super) const EDIT: &str = "\
Examples:
  # A file that only you can open
  aegisx edit notes.txt.aegisx

  # A team's secrets
  aegisx edit -k alice.key -R team.txt prod.env.aegisx";

pub(super) const BACKUP: &str = "\
Examples:
  # Each night: compressed, with 5% of parity, and kept for 30 days
  aegisx backup -R backup.pub -z --parity 5 /etc /srv --to /mnt/usb/web1 --keep 30d

  # The nights that there are, and one file as it was on one of them
  aegisx list /mnt/usb/web1 --history
  aegisx restore -k backup.key /mnt/usb/web1 --at 2026-12-28 etc/app.conf -C old

  # To a bucket, through the rclone remote named s3
  aegisx backup -R backup.pub -z /srv --to rclone:s3:backups/web1";

pub(super) const PACK: &str = "\
Examples:
  # With a passphrase, to photos.tar.aegisx
  aegisx pack photos

  # Compressed, to public keys, and without the caches
  aegisx pack -z -R team.txt --exclude .cache/ --exclude node_modules project

  # Two folders, signed, with 5% of parity
  aegisx pack -k backup.key --signing-key host_key --parity 5 /etc /srv -o web1.tar.aegisx";

pub(super) const UNPACK: &str = "\
Examples:
  # All of it, under restored/
  aegisx unpack photos.tar.aegisx -C restored

  # A backup, as it was on one day
  aegisx restore /mnt/usb/photos --at 2026-12-28 -C restored

  # One file, without decrypting the others
  aegisx unpack -k backup.key photos.tar.aegisx photos/2026/cat.jpg

  # Every PDF, without the top folder's name
  aegisx unpack -k backup.key photos.tar.aegisx '*.pdf' --strip-components 1 -C papers

  # Nothing unless web1 signed it
  aegisx unpack -k backup.key --signer web1.pub web1.tar.aegisx -C restored";

pub(super) const LIST: &str = "\
Examples:
  # One folder of it, with modes, sizes and times
  aegisx list -v photos.tar.aegisx photos/2026

  # The files over a gigabyte
  aegisx list -k backup.key --json photos.tar.aegisx | jq -r 'select(.size > 1e9) | .name'";

pub(super) const DIFF: &str = "\
Examples:
  # Whether the archive holds the folder photos, as that is now
  aegisx diff photos.tar.aegisx

  # The files that are new since /etc was packed, by the index alone
  aegisx diff -k backup.key --quick --json etc.tar.aegisx -C / | jq 'select(.change == \"added\")'";

pub(super) const VERIFY: &str = "\
Examples:
  # Every byte of every file in a tree
  aegisx verify -k backup.key --recursive vault

  # With no secret: that web1 made it, as this backup, in the last day and a half
  aegisx verify --no-key --signer web1.pub --label web1/etc --max-age 36h etc.aegisx

  # For rot, against the parity files, on a host with no key
  aegisx verify --no-key --recursive vault

  # Only that the key fits and the upload got to the end
  aegisx verify -k backup.key --quick --json db.aegisx";

pub(super) const INSPECT: &str = "\
Examples:
  # The cipher, the size, and the numbered slots
  aegisx inspect db.aegisx

  # Who can open it, by the names in a recipients file
  aegisx inspect -k backup.key -R team.txt db.aegisx

  # The files that are not all there
  aegisx inspect --json *.aegisx | jq -r 'select(.complete | not) | .file'";

pub(super) const REKEY: &str = "\
Examples:
  # Change the passphrase
  aegisx rekey archive.aegisx

  # Let in more people
  aegisx rekey -k backup.key --add --new-recipients-file team.txt archive.aegisx

  # See what it would do to leave just the team, in every file of a tree
  aegisx rekey -k backup.key --only --new-recipients-file team.txt --recursive vault --dry-run

  # Remove one person
  aegisx rekey -k backup.key --remove-recipients-file bob.pub archive.aegisx

  # Remove a slot by the id that inspect shows
  aegisx rekey -k backup.key --remove-slot 5f3a09c1 archive.aegisx

  # After a key has leaked
  aegisx rekey -k old.key --reencrypt --new-key new.key archive.aegisx

  # The same for a signed file
  aegisx rekey -k old.key --reencrypt --new-key new.key --signer web1.pub --signing-key web1 archive.aegisx";

pub(super) const SIGN: &str = "\
Examples:
  # An archive that is already stored, to archive.aegisx.sig
  aegisx sign --signing-key ~/.ssh/id_ed25519 --label tax/2025 archive.aegisx

  # Every file of a tree, through ssh-agent or a token
  aegisx sign --signing-key ~/.ssh/id_ed25519.pub --recursive vault";

pub(super) const PROTECT: &str = "\
Examples:
  # 5% of parity for each file of a tree that has none yet
  aegisx protect --recursive vault

  # More of it, on another disk, and only if the file is authentic
  aegisx protect -k backup.key --parity 20 --parity-file /mnt/spare/db.parity db.aegisx";

pub(super) const REPAIR: &str = "\
Examples:
  # Find rot with no key, and mend it in place
  aegisx verify --no-key --recursive vault
  aegisx repair --recursive vault

  # Off a failing disk
  aegisx repair /mnt/old/db.aegisx -o db.aegisx

  # When both of its headers are gone
  aegisx repair --saved-header db.aegisx -o rescued.aegisx

  # Take back a repair that had no key, if the file then fails with one
  aegisx repair --undo db.aegisx.undo db.aegisx";

pub(super) const KEYGEN: &str = "\
Examples:
  # Your default key
  aegisx keygen -o ~/.config/aegisx/me.key

  # A post-quantum key pair, and its public half for the backup host
  aegisx keygen -o backup.key
  aegisx keygen -y backup.key > backup.pub

  # A key that a passphrase protects
  aegisx keygen -p -o laptop.key

  # A symmetric key
  aegisx keygen --type symmetric -o shared.key";

pub(super) const FILTER: &str = "\
Examples:
  # The same string creates, lists and extracts
  tar -I 'aegisx filter -k backup.key' -cf photos.tar.aegisx photos
  tar -I 'aegisx filter -k backup.key' -tf photos.tar.aegisx
  tar -I 'aegisx filter -k backup.key' -xf photos.tar.aegisx";

pub(super) const BENCH: &str = "\
Examples:
  # The whole picture, in a few seconds
  aegisx bench

  # Every backend at two sizes, for a script
  aegisx bench --backend all --sizes 4K,64K --json

  # Whether the backup disk or the cipher is the limit
  aegisx bench --dir /mnt/backup

  # Flags that make each guess at a passphrase take two seconds
  aegisx bench --kdf-target 2s

  # This machine beside another
  aegisx bench --json > laptop.json
  aegisx bench --compare laptop.json server.json";

pub(super) const COMPLETIONS: &str = "\
Examples:
  # For bash, zsh and fish
  aegisx completions bash > ~/.local/share/bash-completion/completions/aegisx
  aegisx completions zsh > ~/.zfunc/_aegisx
  aegisx completions fish > ~/.config/fish/completions/aegisx.fish

  # For PowerShell, in its profile
  aegisx completions powershell | Out-String | Invoke-Expression";
