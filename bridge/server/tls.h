/* TLS for the server and for its client. libwebsockets speaks it; the certificates are read and
 * checked here, so that an error can name its cause and a new certificate needs no restart. */
#ifndef BRIDGE_SERVER_TLS_H
#define BRIDGE_SERVER_TLS_H

#include <openssl/ssl.h>

#include "bridge/settings/settings.h"

/* Zeroed, there is none. */
struct tls_identity {
    X509 *certificate;
    STACK_OF(X509) * chain;
    EVP_PKEY *key;
};

/* Reads --tls-cert and --tls-key, if they are given. Free the identity after a failure too.
 * For `again`, see secret_read_file(). */
bool tls_identity_read(struct tls_identity *identity, const struct access_settings *settings,
                       bool again, struct error *error);
void tls_identity_free(struct tls_identity *identity);

/* Each handshake presents what `identity` holds at that moment. */
void tls_present(SSL_CTX *context, struct tls_identity *identity);

/* What every client starts from: TLS 1.2 or later, and a server that must be verified. It trusts
 * no authority yet. NULL when out of memory. */
SSL_CTX *tls_create_client_context(void);

/* A client's check of its server. */
struct tls_trust {
    const char *host;
    const char *objection; /* set when a certificate is refused */
    SSL_CTX *context;
};

/* Trusts the certificates in the file `authority`, or the system's if that is NULL. `trust` must
 * not move, and is to be closed after a failure too. */
bool tls_trust_open(struct tls_trust *trust, const char *host, const char *authority,
                    struct error *error);
void tls_trust_close(struct tls_trust *trust);

#endif
