// The API's documentation. Its "Try it out" acts as the signed-in user, unless it is given a token.

const csrfToken = document.querySelector('meta[name="csrf-token"]').content;

SwaggerUIBundle({
  url: "/openapi.json",
  dom_id: "#swagger-ui",
  deepLinking: true,
  showExtensions: true,
  showCommonExtensions: true,
  validatorUrl: null,
  showMutatedRequest: false, // keeps the session's token out of the curl commands that it shows
  requestInterceptor(request) {
    request.headers["X-CSRF-Token"] = csrfToken;
    return request;
  },
});
