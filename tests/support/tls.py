"""Throwaway certificates."""

import subprocess


def certificate(directory, name, subject):
    """The paths of a self-signed one and of its key."""
    command = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
        "-days",
        "2",
    ]
    command += ["-subj", f"/CN={name}", "-addext", f"subjectAltName={subject}"]
    command += ["-keyout", directory / f"{name}.key", "-out", directory / f"{name}.pem"]
    subprocess.run(command, check=True, capture_output=True)
    return str(directory / f"{name}.pem"), str(directory / f"{name}.key")
