/* Certificates and keys. */
#include "bridge/server/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "bridge/settings/secrets.h"
#include "core/log.h"

static const char *last_reason(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());

    return reason ? reason : "no reason is given";
}

/* Without it, OpenSSL would ask on the terminal. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is OpenSSL's. */
static int give_no_password(char *password, int size, int writing, void *asked)
{
    (void)password;
    (void)size;
    (void)writing;
    *(bool *)asked = true;
    return -1;
}

static bool parse_certificates(STACK_OF(X509) * list, BIO *source)
{
    bool asked = false;

    for (X509 *next; (next = PEM_read_bio_X509(source, NULL, give_no_password, &asked));) {
        if (!sk_X509_push(list, next)) {
            X509_free(next);
            return false;
        }
    }
    return ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
}

/* Makes a list of at least one, which the caller frees after a failure too. */
static bool read_certificates(STACK_OF(X509) * *list, const char *option, const char *path,
                              bool again, struct error *error)
{
    struct buffer text = {0};
    bool valid = secret_read_file(&text, option, path, again, error);
    BIO *source = BIO_new_mem_buf(buffer_borrow_text(&text), -1);

    *list = sk_X509_new_null();
    if (valid && (!source || !*list))
        valid = error_no_memory(error);
    if (valid && !parse_certificates(*list, source))
        valid = error_set(error, ERROR_INVALID, "%s: a certificate in %s is damaged or cut short",
                          option, path);
    if (valid && !sk_X509_num(*list))
        valid = error_set(error, ERROR_INVALID,
                          "%s: %s holds no certificate in PEM, which has a line BEGIN CERTIFICATE",
                          option, path);
    BIO_free(source);
    secret_free(&text);
    ERR_clear_error();
    return valid;
}

static bool read_key(EVP_PKEY **key, const char *path, bool again, struct error *error)
{
    struct buffer text = {0};
    bool valid = secret_read_file(&text, "--tls-key", path, again, error);
    BIO *source = BIO_new_mem_buf(buffer_borrow_text(&text), -1);
    bool asked = false;

    *key = valid && source ? PEM_read_bio_PrivateKey(source, NULL, give_no_password, &asked) : NULL;
    if (valid && asked)
        error_set(error, ERROR_INVALID,
                  "--tls-key: the key in %s is encrypted; decrypt it with openssl pkey", path);
    else if (valid && !*key)
        error_set(error, ERROR_INVALID,
                  "--tls-key: %s holds no whole key in PEM, which has a line BEGIN PRIVATE KEY",
                  path);
    BIO_free(source);
    secret_free(&text);
    return *key != NULL;
}

/* What would fail each handshake, such as a key that is too short, is found now. */
static bool check_identity(const struct tls_identity *identity, const char *path,
                           const char *key_path, struct error *error)
{
    if (X509_check_private_key(identity->certificate, identity->key) != 1)
        return error_set(error, ERROR_INVALID,
                         "--tls-key: the key in %s is not that of the first certificate in %s",
                         key_path, path);

    SSL_CTX *trial = SSL_CTX_new(TLS_server_method());
    bool usable = trial && SSL_CTX_use_cert_and_key(trial, identity->certificate, identity->key,
                                                    identity->chain, 1) == 1;
    SSL_CTX_free(trial);
    if (!usable)
        return error_set(error, ERROR_INVALID, "--tls-cert: cannot use %s: %s", path,
                         last_reason());
    if (X509_cmp_current_time(X509_get0_notAfter(identity->certificate)) < 0)
        log_warning("the certificate in %s has expired, so clients will refuse it", path);
    return true;
}

bool tls_identity_read(struct tls_identity *identity, const struct access_settings *settings,
                       bool again, struct error *error)
{
    const char *path = settings->certificate;
    const char *key_path = settings->key ? settings->key : path;

    *identity = (struct tls_identity){0};
    if (!path)
        return !key_path || error_set(error, ERROR_INVALID, "--tls-key needs --tls-cert");
    if (!read_certificates(&identity->chain, "--tls-cert", path, again, error))
        return false;
    identity->certificate = sk_X509_shift(identity->chain);

    bool valid = read_key(&identity->key, key_path, again, error) &&
                 check_identity(identity, path, key_path, error);
    /* What is left in this thread's queue would be taken for the next connection's failure. */
    ERR_clear_error();
    return valid;
}

void tls_identity_free(struct tls_identity *identity)
{
    X509_free(identity->certificate);
    sk_X509_pop_free(identity->chain, X509_free);
    EVP_PKEY_free(identity->key);
    *identity = (struct tls_identity){0};
}

static int present(SSL *connection, void *argument)
{
    const struct tls_identity *identity = argument;

    return SSL_use_cert_and_key(connection, identity->certificate, identity->key, identity->chain,
                                1);
}

void tls_present(SSL_CTX *context, struct tls_identity *identity)
{
    (void)SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    (void)SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    /* A cache would let strangers fill our memory. */
    (void)SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_cert_cb(context, present, identity);
}

SSL_CTX *tls_create_client_context(void)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());

    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION)) {
        SSL_CTX_free(context);
        return NULL;
    }
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    return context;
}

/* The name is set here, because libwebsockets cuts an IPv6 address at its first colon. */
static int verify(X509_STORE_CTX *check, void *argument)
{
    struct tls_trust *trust = argument;
    X509_VERIFY_PARAM *rules = X509_STORE_CTX_get0_param(check);

    (void)X509_VERIFY_PARAM_set1_host(rules, NULL, 0);
    if ((X509_VERIFY_PARAM_set1_ip_asc(rules, trust->host) ||
         X509_VERIFY_PARAM_set1_host(rules, trust->host, 0)) &&
        X509_verify_cert(check) == 1 && X509_STORE_CTX_get_error(check) == X509_V_OK)
        return 1;
    trust->objection = X509_verify_cert_error_string(X509_STORE_CTX_get_error(check));
    return 0;
}

bool tls_trust_open(struct tls_trust *trust, const char *host, const char *authority,
                    struct error *error)
{
    STACK_OF(X509) *list = NULL;

    *trust = (struct tls_trust){.host = host, .context = tls_create_client_context()};
    if (!trust->context)
        return error_no_memory(error);
    SSL_CTX_set_cert_verify_callback(trust->context, verify, trust);
    if (!authority)
        return SSL_CTX_set_default_verify_paths(trust->context) || error_no_memory(error);

    bool valid = read_certificates(&list, "--tls-ca", authority, false, error);
    for (int i = 0; valid && i < sk_X509_num(list); i++)
        valid =
            X509_STORE_add_cert(SSL_CTX_get_cert_store(trust->context), sk_X509_value(list, i)) ||
            error_no_memory(error);
    sk_X509_pop_free(list, X509_free);
    return valid;
}

void tls_trust_close(struct tls_trust *trust)
{
    SSL_CTX_free(trust->context);
    trust->context = NULL;
}
